# The transformer's readings of the paper, compared on validation subjects:
#   snakemake results/tables/training.tsv --configfile benchmarks/forms.yaml --config data=FOLDER
resolutions: [64]
steps: 600
models: [g2l, double, after]
training: {validations: 1}
networks:
  double: {base: g2l, label: Two residuals, residual: double}
  after: {base: g2l, label: Norm after the projection, output_norm: after}
