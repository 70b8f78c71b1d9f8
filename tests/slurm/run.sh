#!/usr/bin/env bash
# Usage: run.sh FOLDER [SNAKEMAKE ARGUMENTS] --config [SETTINGS]
# Take the Slurm profile to figure7.pdf on a real cluster, and check what a job does without its GPU.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
mkdir -p "$1" && cd "$1" && shift
rm -rf work results

small=(models=g2l resolutions=32 steps=20 demo_subjects=6)
quick=(--slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2)

# The cluster has no network, so its environment is built first.
mrmend run results/figure7.pdf --use-conda --conda-create-envs-only "$@" "${small[@]}" device=cpu
"$here/cluster.sh" mrmend run results/figure7.pdf --profile config/slurm "${quick[@]}" \
    "$@" "${small[@]}" device=cpu
test -s results/figure7.pdf

# The pretend GPU is granted, and cannot be used. The retry must ask for twice the memory.
if "$here/cluster.sh" mrmend run results/weights/g2l-32-0.safetensors --executor slurm --jobs 2 \
    --slurm-status-command squeue "${quick[@]}" --retries 1 --resources gpu=1 \
    --config "${small[@]}" steps=21 >no-gpu.log 2>&1; then
    echo "A job went on without the GPU that it asked for." && exit 1
fi
grep --quiet "asked for 1 GPU" work/*/jobs-*/logs/train/*.log
read -r first second < <(grep "gpu=1" no-gpu.log | grep --only-matching " mem_mb=[0-9]*" | cut -d= -f2 | uniq | xargs)
test "$second" = $((2 * first))
echo "Slurm works: see $PWD/results/figure7.pdf."
