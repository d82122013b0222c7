"""On-demand time blurring, for hosts whose guests all run under QEMU's emulation."""
