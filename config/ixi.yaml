# The comparison without ADNI, on the open IXI scans, which the workflow downloads (4.5 GB).
# They are CC BY-SA 3.0: credit the IXI project, https://brain-development.org/ixi-dataset/
# The wall-clock budget makes this 4.5 hours of training on any one GPU, plus 54 minutes of tuning.
data: ixi
resolutions: [128]
minutes: 30
tune: true
training:
  batch_size: 2
  validations: 16
  validation_draws: 96
networks:
  g2l: &transformer {embedding: 192, layers: 6, heads: 8}
  swin: *transformer
  resnet: {width: 32}
  densenet: {growth: 16, depths: [4, 8, 12, 8]}
  vnet: {width: 8}
  unet: {width: 32, levels: 4}
  mobilenet: {multiplier: 1.0}
  cyclegan: {width: 16, depth: 6, objective: {width: 16, history: 50}}
  bicyclegan: {width: 32, levels: 5, objective: {width: 16}}
kspace: {by_default: true, t2: ixi, slices: 4}
