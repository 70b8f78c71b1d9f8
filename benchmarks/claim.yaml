# Does G2L beat shifted windows? In two layers, a patch sees a cube of 128 mm through shifted
# windows, which is less than a head, and everything through G2L.
#   snakemake --configfile benchmarks/claim.yaml --config data=FOLDER
resolutions: [64]
steps: 10000
repeats: 3
models: [g2l, swin, unet_muon]
training: {validations: 4}
networks:
  g2l: {layers: 2}
  swin: {layers: 2}
  # The best with a skip in skips.yaml. Narrowed, it is still larger and slower than those two.
  unet_muon:
    base: unet
    label: U-Net
    width: 12
    input_skip: true
    learning_rate: 1.0e-3
    objective: {optimiser: muon}
