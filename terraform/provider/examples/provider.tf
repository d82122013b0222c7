terraform {
  required_providers {
    evenwire = {
      source  = "evenwire.internal/evenwire/evenwire"
      version = "~> 0.1"
    }
  }
}

# The API and the token come from EVENWIRE_URL and EVENWIRE_TOKEN.
provider "evenwire" {}
