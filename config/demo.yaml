# Small sizes for the synthetic cohort. They apply to `data: demo` alone, beneath your own settings.
# They were set by hand, after trials on its validation heads, for 10 to 20 seconds a model.
data: demo
resolutions: [64]
steps: 80
draws: 3
training:
  floor: 3.0e-3  # So that the few steps go to the strong artifacts.
  validations: 2
  validation_draws: 8
networks:
  g2l: &transformer {learning_rate: 3.0e-3, embedding: 72, layers: 2, residual: double}
  swin: *transformer
  resnet: {learning_rate: 1.0e-2, width: 8, depths: [1, 1, 1, 1]}
  densenet: {growth: 4, depths: [1, 1, 1, 1]}
  vnet: {width: 1}
  unet: {width: 8, levels: 2}
  mobilenet: {learning_rate: 1.0e-2, multiplier: 0.25}
  cyclegan: {learning_rate: 1.0e-2, width: 2, depth: 1, objective: {width: 2, identity: 0.0}}
  bicyclegan: {learning_rate: 1.0e-2, width: 8, levels: 2, objective: {width: 2}}
  mend: {learning_rate: 6.0e-3, width: 16, batch_size: 2}
kspace:
  by_default: true
  t2: demo
  subjects: 2
  methods: [zero-filled, cs, sparse, unrolled, gvtrans]
  steps: 100
  width: 0.03125
