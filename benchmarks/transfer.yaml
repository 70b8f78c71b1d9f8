# The models of claim.yaml and the untrained methods, on four test sets. In one folder, with
# T1 scans of other scanners in heads/ and real pairs in pairs.tsv:
#   snakemake results/weights/mend-64-0.safetensors --config data=FOLDER resolutions=64 models=mend steps=1
#   cp results/weights/mend-64-0.safetensors untrained.safetensors
#   the same again, with steps=400 and trained.safetensors
#   snakemake --configfile benchmarks/claim.yaml benchmarks/transfer.yaml --config data=FOLDER
models: [g2l, swin, unet_muon, trained, untrained, shipped, nlm, n4]
repeats: 1
single_artifacts: false
methods:
  trained: {weights: trained.safetensors, label: Mend}
  untrained: {weights: untrained.safetensors, label: Mend after one step}
test_sets:
  heads: {data: heads, subject_pattern: '.+'}
  scanner: {style: scanner, draws: 2}
  pairs: {pairs: pairs.tsv}
