# The defaults. Change them with `--config key=value` or `--configfile mine.yaml`.
# README.md beside this file explains how settings merge.

# data: a folder or zip of scans, or `demo`, or `ixi`. In a fresh folder it is `demo`.

models: [g2l, swin, resnet, densenet, vnet, unet, mobilenet, cyclegan, bicyclegan, mend]
resolutions: [128]    # S: voxels along each side of the 256 mm cube
steps: 5000           # optimiser steps a model
minutes: null         # a wall-clock budget a model, which overrides `steps`
draws: 4              # Bernoulli corruptions of each test scan
single_artifacts: true  # also test each scan under each artifact alone: eight more volumes a scan
repeats: 1            # trainings of each model, on the same split
seed: 0               # for weights and artifacts; the split does not depend on it
bet_engine: builtin   # or fsl
site_fsl: false       # under --use-conda, take the FSL on PATH, and do not build envs/fsl.yaml
style: torchio        # of the artifacts; or scanner, which are magnitude images; or both
folds: 1              # above 1: cross-validation by subject, with a training for each fold
contrast: T1w         # or T2w, which is told by its BIDS suffix
postprocess: []       # for every output: `clamp` it at 0, and `rescale` its bright tissue to 1
focus: null           # the model that is set against each other; by default, your own or the first
tune: false           # choose every model's learning rate afresh, on the validation subjects

# See docs/methods.md and test-sets.md. `models` may also name n4, nlm, shipped, and your methods.
methods: {}           # name: {command: [...]}, {function: "module:name"} or {weights: FILE}
test_sets: {}         # name: {data: FOLDER}, {style: scanner}, {strength: 0.5} or {pairs: TABLE}
measures: {}          # name: {function: "module:name", higher_is_better: true}

device: auto          # or cpu, or cuda. `auto` takes the GPUs that are there; see docs/cluster.md
gpus: 1               # a model; it must divide `training.accumulation`
keep: all             # reconstructions; or only those that the `figures` show
changed_code: stop    # when an upgrade changed a finished model's code; or keep, or retrain
defaults: remembered  # a study keeps the defaults that it began with; `latest` takes today's

include: []           # only these image ids, or those in these tables
exclude: []           # never these
sample_sheet: null    # a table with the columns `path` and `subject`, and perhaps `split`
sheet_split: true     # follow that `split` column
subject_pattern: null # a regular expression on each path, whose group is the subject

demo_subjects: 20
ixi_url: https://biomedic.doc.ic.ac.uk/brain-development/downloads/IXI/IXI-T1.tar
mrart_url: https://s3.amazonaws.com/openneuro.org/ds004173

training:
  batch_size: 1
  accumulation: 1     # batches a step
  betas: [0.9, 0.99]
  schedule: cosine    # a warm-up over 5% of the budget, then a decay to 0; or constant
  clip: 1.0           # the largest norm of a gradient; 0 for no limit
  loss: log_mse       # of supervised models: log10(MSE + floor) for each volume; or mse, l1, module:name
  floor: 1.0e-4
  mixed_precision: true
  checkpointing: false  # recompute activations, which saves memory and costs time
  validations: 8
  validation_draws: {32: 32, 128: 16}

tuning:               # under `tune`, and for any model that has no `learning_rate`
  rates: [3.0e-4, 1.0e-3, 3.0e-3, 1.0e-2]
  share: 0.05         # of the budget, for each rate

check:                # `snakemake check`, which is `mrmend check` on all of `data`
  suffixes: [T1w]     # the images of a BIDS dataset
  faces: false        # whether the page shows whole slices, with the face

correct:              # `snakemake correct`, which is `mrmend correct` on all of `data`
  model: null         # a weights file; by default, those that come with mrmend
  only: []            # the repairs that may be made; by default, all that cannot harm a good scan
  force: []           # the repairs that are made even if nothing is detected
  int16: false        # store results as 16-bit integers
  save_field: false   # also write the shading that was divided out
  suffixes: [T1w]     # the images of a BIDS dataset

kspace:               # `snakemake results/kspace.pdf`; see docs/kspace.md
  by_default: false   # whether a bare `snakemake` makes it too
  t1: null            # a folder of scans; by default, the test scans of `data`
  t2: null            # a folder of scans, or `ixi`, or `demo`; by default, none
  subjects: 10        # of each contrast
  slices: 1           # a subject
  accelerations: [4, 8]
  mask: variable-density  # or poisson, or lines
  coils: 1            # with no noise, this is the paper's setting: an image without phase
  noise: 0.0
  methods: [zero-filled, cs, sparse, unrolled, cnn, self-attention, gvtrans]  # or, as gvtrans+plain, with a recipe
  steps: null         # of a generator; by default, its recipe's own
  width: null         # as a share of the full generator's channels; likewise
  ixi_t2_url: https://biomedic.doc.ic.ac.uk/brain-development/downloads/IXI/IXI-T2.tar

shipped:              # `snakemake shipped_weights`; see docs/model-card.md
  scans: []           # heads of other scanners, which train at their own voxel size
  steps: 4000         # of the refiner and the motion detector
  field_steps: 2000   # of the bias estimator

# A value like {64: a, 128: b} depends on the resolution. docs/models.md explains each key.
networks:
  g2l:
    learning_rate: 1.0e-3
    patch: {32: 4, 256: 8}
    window: {32: 4, 96: 8}
    embedding: {32: 96, 256: 576}
    layers: 4
    heads: {32: 2, 256: 8}
    residual: single      # the paper's Eq. 3; or double, as in Swin
    output_norm: before   # the last projection; or after, as printed
    ends: fixed           # the embedding and the last projection; or learned, as in the paper
    objective: {optimiser: muon}  # or adam
  swin:                   # keep it the same as g2l, so that only their windows differ
    learning_rate: 1.0e-3
    patch: {32: 4, 256: 8}
    window: {32: 4, 96: 8}
    embedding: {32: 96, 256: 576}
    layers: 4
    heads: {32: 2, 256: 8}
    residual: single
    output_norm: before
    ends: fixed
    objective: {optimiser: muon}
  resnet: {learning_rate: 3.0e-3, width: 16, depths: [2, 2, 2, 2], input_skip: false}
  densenet: {learning_rate: 1.0e-2, growth: 8, depths: [2, 4, 6, 4], input_skip: false}
  vnet: {learning_rate: 1.0e-2, width: 4, input_skip: false}
  unet: {learning_rate: 1.0e-2, width: 16, levels: 3, input_skip: false}
  mobilenet: {learning_rate: 3.0e-3, multiplier: 0.5, input_skip: false}
  cyclegan:
    learning_rate: 1.0e-3
    betas: [0.5, 0.999]
    width: 8
    depth: 4
    kernel: 3
    input_skip: false
    objective: {width: 8, cycle: 100.0, identity: 50.0, history: 8}
  bicyclegan:
    learning_rate: 3.0e-3
    betas: [0.5, 0.999]
    width: 16
    levels: 4
    latent: 8
    input_skip: false
    objective: {width: 8, image: 100.0, code: 0.5, kl: 0.01}
  mend:
    learning_rate: 2.0e-3
    batch_size: 3         # scans a step, each of which gives a patch and a thumbnail
    validations: 2
    width: 32
    attention: 2
    objective: {varied: false}

# In the order applied. Strengths are TorchIO's arguments, at its defaults; a pair is a range.
# The scanner style takes its probabilities from here, and has strengths of its own.
# One of your own is `name: {function: "module:name", probability: 0.125}`.
artifacts:
  anisotropy: {probability: 0.125, axes: [0, 1, 2], downsampling: [1.5, 5]}
  gamma: {probability: 0.125, log_gamma: [-0.3, 0.3]}
  bias: {probability: 0.125, coefficients: [-0.5, 0.5], order: 3}
  motion: {probability: 0.125, degrees: [-10, 10], translation: [-10, 10], num_transforms: 2}
  spike: {probability: 0.125, num_spikes: [1, 1], intensity: [1, 3]}
  blur: {probability: 0.125, std: [0, 2]}
  noise: {probability: 0.125, mean: [0, 0], std: [0, 0.25]}
  ghosting: {probability: 0.125, num_ghosts: [4, 10], axes: [0, 1, 2], intensity: [0.5, 1]}

# Regular expressions. They see a name in lower case, with one space for any punctuation.
patterns:
  # A series of an ADNI download or a DICOM folder must match one of these,
  t1:
    - 'mp ?rage|\bm ?(p ?r?|rp)[ar]{1,2}ge?|\bmpr ?ge'
    - 'spgr|fspg|spg\b|\bbravo\b'
    - '(\b|3d|sag|\bs)t1(?!\d)'
    - '^(mpr|mt1)\b'
  # and none of these two lists. A plain NIfTI file is judged by the first list alone.
  other_contrast:
    - 'flair'
    - '(\b|3d)t2(w|star|\b)|\bpdw\b|(?<= )pd$|\bswi\b|\bmra\b'
    - '\b(dti|dwi|adc)\d*\b|diffusion'
    - 'fc?mri|\bbold\b'
    - '\b(pc?)?asl\b|perfusion'
    - 'locali[sz]er|scout|field ?map|\bfmap\b|\bpet\b'
    - 'masks?\b|\b(a?seg|dseg|segmentation|labels?|aparc)\b'
  unwanted:
    - 'mask|\bharp\b|\bhhp\b|hippocamp'
    - 'phantom'
    - 'calibration|\bcal\b|\bb1 ?map|survey|\bloc\b|\b3 ?pl|\bt1 ?(map|rho)'
    - '(?<!t1 )\bmpr (cor|sag|tra|ax)\b'    # the scanner's reformats
    - 'spatially normalized'
  # Of one acquisition's images, the one that has had the most of these steps is kept.
  processing:
    MPR: '^mpr\b(?! ?a?ge)'
    MT1: '^mt1\b'
    GradWarp: 'gradwarp'
    B1: 'b1 correction'
    N3: '\bn3m?\b'
    Scaled: '\bscaled\b'
  # Subjects to leave out, and why. These see the id as it is.
  subjects:
    '381_S_10\d{3}': ADNI withdrew this subject for data quality
    '\d{3}_P_\d+': it is a phantom, not a person
