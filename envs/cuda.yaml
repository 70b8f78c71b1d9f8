# As cpu.yaml, with PyPI's torch: it brings its own CUDA, and installs on a login node with no GPU.
# 2.10 is for CUDA 12.8, which suits V100s and older drivers too. docs/cluster.md says how to change it.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - torch==2.10.0
      - dcm2niix==1.0.20260724
      - dipy==1.12.1
      - einops==0.8.2
      - ftfy==6.3.1
      - h5py==3.16.0
      - isal==1.9.1
      - jinja2==3.1.6
      - jsonschema==4.26.0
      - matplotlib==3.11.2
      - monai==1.6.2
      - nibabel==5.5.0
      - nipype==1.12.0
      - numba==0.68.1
      - numpy==2.5.5
      - pandas==3.1.2
      - pillow==13.1.0
      - pydicom==3.0.2
      - pyyaml==6.0.5
      - rich==15.0.0
      - safetensors==0.8.0
      - scikit-image==0.26.0
      - scipy==1.18.1
      - seaborn==0.13.2
      - sigpy==0.1.27
      - simpleitk==2.6.0
      - snakemake==9.27.2
      - tensorboard==2.22.0
      - threadpoolctl==3.8.0
      - torchio==1.2.1
      - twixtools==0.24
      - typer==0.37.1
