# The supervised baselines with and without an input skip, compared on validation subjects:
#   snakemake results/tables/training.tsv --configfile benchmarks/skips.yaml --config data=FOLDER
resolutions: [64]
steps: 400
models:
  [unet, unet_skip, unet_muon, resnet, resnet_skip, densenet, densenet_skip, mobilenet, mobilenet_skip, vnet, vnet_skip]
training: {validations: 1}
networks:
  unet_skip: {base: unet, label: U-Net with skip, input_skip: true}
  unet_muon:
    base: unet
    label: U-Net with skip and Muon
    input_skip: true
    learning_rate: 1.0e-3
    objective: {optimiser: muon}
  resnet_skip: {base: resnet, label: ResNet with skip, input_skip: true}
  densenet_skip: {base: densenet, label: DenseNet with skip, input_skip: true}
  mobilenet_skip: {base: mobilenet, label: MobileNet-v2 with skip, input_skip: true}
  vnet_skip: {base: vnet, label: V-Net with skip, input_skip: true}
