# For `bet_engine: fsl` alone. FSL's licence allows non-commercial use only.
channels:
  - https://fsl.fmrib.ox.ac.uk/fsldownloads/fslconda/public/
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - fsl-avwutils
  - fsl-bet2
  - pip:
      - nibabel>=5.2
      - nipype>=1.9
      - numba>=0.60
      - numpy>=2.0
      - scipy>=1.15
      - snakemake>=9.27,<10
