$schema: https://json-schema.org/draft/2020-12/schema
description: mrmend's settings. config/config.yaml has the defaults, and says what each means.
type: object
additionalProperties: false
properties:
  data: {type: string, minLength: 1}
  models: {type: array, minItems: 1, uniqueItems: true, items: {type: string}}
  resolutions:
    type: array
    minItems: 1
    uniqueItems: true
    items: {type: integer, minimum: 32, maximum: 256, multipleOf: 32}
  steps: &count {type: integer, minimum: 1}
  minutes: {type: [number, "null"], exclusiveMinimum: 0}
  draws: *count
  single_artifacts: {type: boolean}
  repeats: *count
  seed: {type: integer}
  bet_engine: {type: string, enum: [builtin, fsl]}
  site_fsl: {type: boolean}
  style: &style {type: string, enum: [torchio, scanner, both]}
  folds: {type: integer, minimum: 1, maximum: 100}
  contrast: &contrast {type: string, enum: [T1w, T2w]}
  postprocess: {type: array, uniqueItems: true, items: {type: string, enum: [clamp, rescale]}}
  focus: {type: [string, "null"]}
  tune: {type: boolean}
  device: {type: string, enum: [auto, cpu, cuda]}
  gpus: *count
  keep: {type: string, enum: [all, figures]}
  changed_code: {type: string, enum: [stop, keep, retrain]}
  defaults: {type: string, enum: [remembered, latest]}
  include: &texts {type: array, items: {type: string}}
  exclude: *texts
  sample_sheet: {type: [string, "null"]}
  sheet_split: {type: boolean}
  subject_pattern: {type: [string, "null"], format: regex}
  demo_subjects: {type: integer, minimum: 3, maximum: 900}
  ixi_url: {type: string, pattern: "^https?://"}
  mrart_url: {type: string, pattern: "^https?://"}

  methods:
    type: object
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        command:
          items: {type: [string, object]}
          anyOf: [{type: array, minItems: 1}, {type: string}]
        function: &function
          type: string
          pattern: '^[\w.]+:[\w.]+$'
          description: "`module:name`"
        weights: {type: string, minLength: 1}
        class: {type: string}
        label: {type: string}

  measures:
    type: object
    additionalProperties:
      type: object
      additionalProperties: false
      required: [function, higher_is_better]
      properties: {function: *function, higher_is_better: {type: boolean}, label: {type: string}}

  training:
    type: object
    additionalProperties: false
    properties:
      batch_size: &count_by_resolution
        type: [integer, object]
        minimum: 1
        propertyNames: &resolution {pattern: "^[0-9]+$"}
        additionalProperties: *count
      accumulation: *count_by_resolution
      betas: &betas
        type: array
        minItems: 2
        maxItems: 2
        items: {type: number, minimum: 0, exclusiveMaximum: 1}
      schedule: {type: string, enum: [cosine, constant]}
      clip: &amount {type: number, minimum: 0}
      loss: &loss
        type: string
        pattern: '^(log_mse|mse|l1|[\w.]+:[\w.]+)$'
        description: log_mse, mse, l1, or `module:name`
      floor: &positive {type: number, exclusiveMinimum: 0}
      mixed_precision: {type: boolean}
      checkpointing: &switch_by_resolution
        type: [boolean, object]
        propertyNames: *resolution
        additionalProperties: {type: boolean}
      validations: *count
      validation_draws: *count_by_resolution

  tuning:
    type: object
    additionalProperties: false
    properties:
      rates: {type: array, minItems: 1, uniqueItems: true, items: *positive}
      share: {type: number, exclusiveMinimum: 0, maximum: 1}

  check:
    type: object
    additionalProperties: false
    properties: {suffixes: *texts, faces: {type: boolean}}

  correct:
    type: object
    additionalProperties: false
    properties:
      model: {type: [string, "null"]}
      only: &repairs
        type: array
        items:
          type: string
          enum: [spike, zipper, ghosting, motion, noise, gibbs, blur, anisotropy, bias, gamma]
      force: *repairs
      int16: {type: boolean}
      save_field: {type: boolean}
      suffixes: *texts

  kspace:
    type: object
    additionalProperties: false
    properties:
      by_default: {type: boolean}
      t1: {type: [string, "null"], not: {const: ixi}}
      t2: {type: [string, "null"]}
      subjects: *count
      slices: *count
      accelerations:
        {type: array, minItems: 1, uniqueItems: true, items: {type: integer, minimum: 2, maximum: 16}}
      mask: {type: string, enum: [variable-density, poisson, lines]}
      coils: *count
      noise: *amount
      methods:
        type: array
        minItems: 1
        uniqueItems: true
        items:
          type: string
          pattern: '^(zero-filled|sense|cs|sparse|unrolled|auto|(cnn|self-attention|gvtrans)(\+(plain|sibling|guided))?)$'
      steps: {type: [integer, "null"], minimum: 1}
      width: {type: [number, "null"], exclusiveMinimum: 0, maximum: 1}
      ixi_t2_url: {type: string, pattern: "^https?://"}

  shipped:
    type: object
    additionalProperties: false
    properties: {scans: *texts, steps: *count, field_steps: *count}

  networks:
    description: Any other key of an entry is an argument of its class.
    type: object
    additionalProperties:
      type: object
      properties:
        class: {type: string}
        base: {type: string}
        label: {type: string}
        learning_rate:
          type: [number, object, "null"]
          exclusiveMinimum: 0
          propertyNames: *resolution
          additionalProperties: *positive
        betas: *betas
        checkpointing: *switch_by_resolution
        batch_size: *count_by_resolution
        validations: *count
        objective:
          type: object
          properties:
            loss: *loss
            floor: *positive
            optimiser: {type: string, enum: [adam, muon]}
            history: {minimum: 0}

  artifacts: &artifacts
    type: object
    additionalProperties:
      description: A user's own. Any other key is an argument of its function.
      type: object
      properties:
        function: *function
        probability: &probability {type: number, minimum: 0, maximum: 1}
    properties:
      anisotropy:
        <<: &closed {type: object, additionalProperties: false}
        properties:
          probability: *probability
          axes: &axes {type: array, minItems: 1, items: {type: integer, enum: [0, 1, 2]}}
          downsampling:
            <<: &range {type: array, minItems: 2, maxItems: 2, items: {type: number}}
            items: {type: number, minimum: 1, maximum: 16}
      gamma:
        <<: *closed
        properties: {probability: *probability, log_gamma: *range}
      bias:
        <<: *closed
        properties:
          probability: *probability
          coefficients: *range
          order: {type: integer, minimum: 0}
      motion:
        <<: *closed
        properties:
          probability: *probability
          degrees: *range
          translation: *range
          num_transforms: *count
      spike:
        <<: *closed
        properties:
          probability: *probability
          num_spikes: {<<: *range, items: *count}
          intensity: &amounts {<<: *range, items: *amount}
      blur:
        <<: *closed
        properties: {probability: *probability, std: *amounts}
      noise:
        <<: *closed
        properties: {probability: *probability, mean: *range, std: *amounts}
      ghosting:
        <<: *closed
        properties:
          probability: *probability
          num_ghosts: {<<: *range, items: *count}
          axes: *axes
          intensity: *amounts

  test_sets:
    type: object
    additionalProperties:
      <<: *closed
      properties:
        data: {type: string, minLength: 1}
        pairs: {type: string, minLength: 1}
        style: *style
        strength: {type: number, exclusiveMinimum: 0, maximum: 3}
        artifacts: *artifacts
        draws: *count
        single_artifacts: {type: boolean}
        contrast: *contrast
        include: *texts
        exclude: *texts
        sample_sheet: {type: [string, "null"]}
        subject_pattern: {type: [string, "null"], format: regex}

  patterns:
    <<: *closed
    properties:
      t1: &patterns {type: array, items: &pattern {type: string, format: regex}}
      other_contrast: *patterns
      unwanted: *patterns
      processing: {type: object, additionalProperties: *pattern}
      subjects: {type: object, propertyNames: *pattern, additionalProperties: {type: string}}
