# For `bet_engine: fsl` alone. FSL's licence allows non-commercial use only.
channels:
  - https://fsl.fmrib.ox.ac.uk/fsldownloads/fslconda/public/
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - fsl-avwutils
  - fsl-bet2
  - pip:
      - isal==1.9.1
      - nibabel==5.5.0
      - nipype==1.12.0
      - numba==0.68.1
      - numpy==2.5.5
      - scipy==1.18.1
      - snakemake==9.27.2
