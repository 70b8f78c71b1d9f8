# Does G2L beat shifted windows? In these four layers, a patch sees at most 160 mm along an axis
# through shifted windows, which is less than a head.
#   snakemake --configfile benchmarks/claim.yaml --config data=FOLDER
resolutions: [128]
steps: 10000
repeats: 3
models: [g2l, swin, unet_skip]
training: {validations: 4}
networks:
  unet_skip: {base: unet, label: U-Net with skip, input_skip: true}
