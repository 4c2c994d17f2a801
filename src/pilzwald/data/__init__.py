"""From columns of values to the small integer codes that kernels work on."""
