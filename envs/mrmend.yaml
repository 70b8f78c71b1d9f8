# Jobs find mrmend itself through the Snakemake that starts them, so this lists its dependencies.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch>=2.6,<3
  - pip:
      - dcm2niix>=1.0.20250506
      - einops>=0.8
      - ftfy>=6.2
      - jsonschema>=4.18
      - matplotlib>=3.10
      - monai>=1.5,<2
      - nibabel>=5.2
      - nipype>=1.9
      - numba>=0.60
      - numpy>=2.0
      - pandas>=2.2
      - pydicom>=3.0
      - pyyaml>=6
      - safetensors>=0.4
      - scipy>=1.15
      - seaborn>=0.13
      - snakemake>=9.27,<10
      - torchio>=1.2,<2
      - typer>=0.15
