MINIO_VERSION := 2025.01.20.14.49.07
RCLONE_VERSION := 1.73.3

.PHONY: minio rclone

minio:
	scripts/conda.sh build/minio minio-server=$(MINIO_VERSION)

rclone:
	scripts/conda.sh build/rclone rclone=$(RCLONE_VERSION)

test-publish test-deploy bench-publish: minio
bench-publish: rclone
