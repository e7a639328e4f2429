"""The backbones that timm lacks, registered with it under their published tensor names."""
