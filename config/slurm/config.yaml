# snakemake --profile config/slurm --configfile config/paper.yaml --config data=ADNI_FOLDER

# ---- YOUR SITE: edit this block, and nothing else -------------------------------------------------
default-resources:
  tmpdir: system_tmpdir
  # slurm_account: my-account
  # slurm_partition: cpu
# set-resources:
#   train: &gpu {slurm_partition: gpu}
#   tune: *gpu
#   reconstruct: *gpu
#   reconstruct_kspace: *gpu
#   shipped_weights: *gpu
jobs: 100          # in the queue at once
resources:
  gpu: 32          # held at once. Any number turns CUDA on; `--config device=cpu` turns it off.
  runtime: 1440    # the most minutes that one job may ask for
# ---- END OF YOUR SITE -----------------------------------------------------------------------------

executor: slurm
software-deployment-method: conda
retries: 3         # each with twice the memory and time; training resumes from its checkpoint
keep-going: true
latency-wait: 60
slurm-status-command: squeue  # It works with or without accounting.
