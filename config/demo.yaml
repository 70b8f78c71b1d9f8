# Small sizes for the synthetic cohort. They apply to `data: demo` alone, beneath your own settings.
data: demo
resolutions: [64]
steps: 60
draws: 4
training:
  validations: 4
  validation_draws: 8
networks:
  cyclegan: {width: 4, depth: 2, objective: {width: 4, identity: 0.0}}
  vnet: {width: 2}
  mend: {width: 16, batch_size: 2}
kspace: {by_default: true, t2: demo, subjects: 2, steps: 100, width: 0.03125}
