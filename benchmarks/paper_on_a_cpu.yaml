# Over config/paper.yaml: each network at its depth, and narrow enough for a step on 2 cores.
#   mrmend run --configfile config/paper.yaml benchmarks/paper_on_a_cpu.yaml --config data=FOLDER
steps: 1
draws: 2
single_artifacts: false
bet_engine: builtin
training: {batch_size: 1, accumulation: 1, validations: 1, validation_draws: 1}
networks:
  g2l: &transformer {embedding: {128: 256, 256: 64}, heads: {128: 16, 256: 2}}
  swin: *transformer
  resnet: {width: {128: 64, 256: 20}}
  densenet: {growth: {128: 36, 256: 6}}
  vnet: {width: {128: 10, 256: 3}}
  unet: {width: {128: 104, 256: 24}}
  mobilenet: {multiplier: {128: 4.0, 256: 1.25}}
  cyclegan: {width: {128: 20, 256: 2}, objective: {width: {128: 32, 256: 4}}}
  bicyclegan: {width: {128: 96, 256: 16}, objective: {width: {128: 32, 256: 8}}}
