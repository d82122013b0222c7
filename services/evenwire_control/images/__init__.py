"""The images that hosts offer or tenants upload, who may run them, and the disks that move."""
