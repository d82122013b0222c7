terraform {
  required_version = ">= 1.9"

  required_providers {
    evenwire = {
      source  = "evenwire.internal/evenwire/evenwire"
      version = ">= 0.1.0"
    }
  }
}
