# The experiments of Van der Goten and Smith (2022). Add: --config data=ADNI_FOLDER
# The paper gives no sizes or number of steps, so those are ours: see docs/models.md.
data: null
models: [g2l, swin, resnet, densenet, vnet, unet, mobilenet, cyclegan, bicyclegan]
resolutions: [128, 256]
steps: 10000
bet_engine: fsl
training:
  batch_size: {128: 2, 256: 1}
  accumulation: 8
  betas: [0.9, 0.999]
  schedule: constant
  clip: 0
  checkpointing: {128: false, 256: true}
  validations: 20
  validation_draws: 128
networks:
  g2l: &transformer
    learning_rate: 1.0e-4
    patch: 4
    window: 8
    embedding: {128: 384, 256: 512}
    layers: 12
    heads: 16
    ends: learned
    objective: {optimiser: adam}
  swin: *transformer
  resnet: {learning_rate: 1.0e-4, width: {128: 176, 256: 136}, depths: [3, 4, 6, 3]}
  densenet: {learning_rate: 1.0e-4, growth: {128: 36, 256: 24}, depths: [6, 12, 24, 16]}
  vnet: {learning_rate: 1.0e-4, width: {128: 42, 256: 24}}
  unet: {learning_rate: 1.0e-4, width: {128: 208, 256: 176}, levels: 4}
  mobilenet: {learning_rate: 1.0e-4, multiplier: {128: 9.0, 256: 4.0}}
  cyclegan:
    learning_rate: 1.0e-4
    betas: [0.9, 0.999]
    width: {128: 20, 256: 6}
    depth: 9
    kernel: 7
    objective: {width: 32, history: {128: 50, 256: 8}}
  bicyclegan:
    learning_rate: 1.0e-4
    betas: [0.9, 0.999]
    width: {128: 160, 256: 80}
    levels: 6
    objective: {width: 32}
