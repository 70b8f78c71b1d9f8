# The transformer's forms, compared on validation subjects:
#   snakemake results/tables/training.tsv --configfile benchmarks/forms.yaml --config data=FOLDER
resolutions: [64]
steps: 600
models: [g2l, learned, paper, double, after]
training: {validations: 1}
networks:
  g2l: {layers: 2}
  learned: {base: g2l, label: Learned ends, ends: learned}
  paper: {base: g2l, label: Learned ends and Adam, ends: learned, objective: {optimiser: adam}}
  double: {base: g2l, label: Two residuals, residual: double}
  after: {base: g2l, label: Norm after the projection, output_norm: after}
