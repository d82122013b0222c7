variable "url" {
  description = "The control plane, as the gateway reaches it."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^https?://([A-Za-z0-9._-]+|\\[[0-9A-Fa-f:.]+\\])(:[0-9]{1,5})?(/[A-Za-z0-9._~/%-]*)?$", var.url))
    error_message = "url must be like https://control.example.com:8470."
  }

  validation {
    condition     = !startswith(var.url, "http:") || var.allow_http
    error_message = "url must be https, because the token and services' keys cross it. On a network that is already encrypted, set allow_http."
  }
}

variable "ca_certificate" {
  description = "The only CA to trust for url, in PEM. By default, the system's CAs."
  type        = string
  default     = null

  validation {
    condition     = var.ca_certificate == null || can(regex("^(\\s*-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\\s]+-----END CERTIFICATE-----)+\\s*$", var.ca_certificate))
    error_message = "ca_certificate must be PEM certificates and nothing else. For a path, use file(PATH)."
  }
}

variable "allow_http" {
  description = "Allows a plain HTTP url."
  type        = bool
  default     = false
  nullable    = false
}

variable "package" {
  description = "The gateway's package from `make deb`: its sha256, and a url for the machine to download or, with ssh, a local file."
  type        = object({ sha256 = string, url = optional(string), file = optional(string) })
  nullable    = false

  validation {
    condition     = can(regex("^[0-9A-Fa-f]{64}$", var.package.sha256))
    error_message = "package.sha256 must be 64 hexadecimal digits."
  }

  validation {
    condition     = (var.package.url == null) != (var.package.file == null)
    error_message = "package needs either url or file, and not both."
  }

  validation {
    condition     = var.package.url == null || can(regex("^https?://[!-~]+$", var.package.url))
    error_message = "package.url must be an http or https URL, with no spaces."
  }

  validation {
    condition     = var.package.file == null || var.ssh != null
    error_message = "package.file needs ssh. With cloud-init, give package.url."
  }

  validation {
    condition     = var.package.file == null || try(filesha256(var.package.file) == lower(var.package.sha256), false)
    error_message = "package.file must be a file whose checksum is package.sha256."
  }
}

variable "token" {
  description = "A token with the role gateway. Give every gateway the same one."
  type        = string
  nullable    = false
  sensitive   = true

  validation {
    condition     = can(regex("^\\s*[!-~]+\\s*$", var.token))
    error_message = "token must be a token, such as the attribute token of an evenwire_token."
  }
}

variable "listen" {
  description = "Each listener's ADDRESS:PORT, where 0.0.0.0 includes IPv6. An empty text turns http or udp off. admin serves the health checks and metrics."
  type = object({
    https = optional(string, "0.0.0.0:443")
    http  = optional(string, "0.0.0.0:80")
    udp   = optional(string, "0.0.0.0:4790")
    admin = optional(string, "127.0.0.1:8471")
  })
  default  = {}
  nullable = false

  validation {
    condition = alltrue([for name, address in var.listen :
      (address == "" && contains(["http", "udp"], name)) ||
      try(regex("^(?:[0-9.]{7,15}|\\[[0-9A-Fa-f:.]{2,45}\\]):([1-9][0-9]{0,4})$", address)[0] <= 65535, false)
    ])
    error_message = "listen must hold an ADDRESS:PORT for each listener, like 203.0.113.9:443 or 0.0.0.0:443."
  }
}

variable "acme" {
  description = "Gets certificates from the ACME server at directory, and agrees to its terms."
  type        = object({ directory = string, email = optional(string, "") })
  default     = null

  validation {
    condition     = var.acme == null || can(regex("^https://[][A-Za-z0-9._~:/%-]+$", var.acme.directory))
    error_message = "acme.directory must be an https URL."
  }

  validation {
    condition     = var.acme == null || can(regex("^([A-Za-z0-9._+-]+@[A-Za-z0-9.-]+)?$", var.acme.email))
    error_message = "acme.email must be an address like operator@example.com."
  }

  validation {
    condition     = var.acme != null || var.certificate != null
    error_message = "A gateway needs acme, or certificate with private_key, or both."
  }
}

variable "certificate" {
  description = "A certificate chain in PEM, usually for every name under the gateways' domain. acme covers the names that it lacks."
  type        = string
  default     = null

  validation {
    condition     = var.certificate == null || can(regex("^(\\s*-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\\s]+-----END CERTIFICATE-----)+\\s*$", var.certificate))
    error_message = "certificate must be PEM certificates and nothing else. For a path, use file(PATH)."
  }
}

variable "private_key" {
  description = "The key of that certificate, in PEM."
  type        = string
  default     = null
  sensitive   = true

  validation {
    condition     = var.certificate == null ? var.private_key == null : can(regex("PRIVATE KEY-----", var.private_key))
    error_message = "private_key goes with certificate, and must be the key itself. For a path, use file(PATH)."
  }
}

variable "cpus" {
  description = "The only CPUs on which it may run. Set this on a machine that also runs HyPace or guests."
  type        = list(number)
  default     = []
  nullable    = false

  validation {
    condition     = try(alltrue([for cpu in var.cpus : cpu >= 0 && cpu < 1024 && floor(cpu) == cpu]), false)
    error_message = "cpus must be whole numbers from 0 to 1023."
  }
}

variable "options" {
  description = "Further options of evenwire-gateway, without their dashes, such as { address-sockets = 256 }."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition = alltrue([for name, value in var.options :
      can(regex("^[a-z]+(-[a-z]+)*$", name)) && can(regex("^[A-Za-z0-9._:/,-]+$", value))
    ])
    error_message = "options must map names like address-sockets to numbers, durations, networks or paths, with no spaces."
  }

  validation {
    condition = length(setintersection(keys(var.options), [
      "url", "ca-file", "allow-http", "token", "token-file", "state", "https", "http", "udp", "admin",
      "acme-directory", "acme-email", "cert-file", "key-file",
    ])) == 0
    error_message = "options names one that the module sets. Use the module's variable for it."
  }
}

variable "ssh" {
  description = "Provisions over SSH, as root or a user whose sudo needs no password. host_key is the server's ECDSA key if it has one, since Terraform asks for that first. Without ssh, start the machine with the user_data output."
  type = object({
    host               = string
    port               = optional(number, 22)
    user               = optional(string, "root")
    host_key           = optional(string)
    bastion_host       = optional(string)
    bastion_port       = optional(number)
    bastion_user       = optional(string)
    bastion_host_key   = optional(string)
    trust_any_host_key = optional(bool, false)
  })
  default = null

  validation {
    condition     = var.ssh == null || can(regex("^[A-Za-z0-9._:-]+$", var.ssh.host))
    error_message = "ssh.host must be a host's name or address."
  }

  validation {
    condition     = var.ssh == null || try(var.ssh.port >= 1 && var.ssh.port <= 65535 && floor(var.ssh.port) == var.ssh.port, false)
    error_message = "ssh.port must be a whole number from 1 to 65535."
  }

  validation {
    condition = var.ssh == null || try(var.ssh.trust_any_host_key || alltrue([
      for key in concat([var.ssh.host_key], var.ssh.bastion_host == null ? [] : [var.ssh.bastion_host_key]) :
      can(regex("^(ssh|ecdsa)-\\S+ [A-Za-z0-9+/]+", key))
    ]), false)
    error_message = "ssh.host_key (and ssh.bastion_host_key, with a bastion) must be a public key like \"ecdsa-sha2-nistp256 AAAA...\", because the token crosses the connection. To go without, set ssh.trust_any_host_key."
  }
}

variable "ssh_private_key" {
  description = "The key to log in with. By default, those of the SSH agent."
  type        = string
  default     = null
  sensitive   = true

  validation {
    condition     = var.ssh_private_key == null || can(regex("PRIVATE KEY-----", var.ssh_private_key))
    error_message = "ssh_private_key must be the key itself. For a path, use file(PATH)."
  }
}

variable "machine_id" {
  description = "The ID of the machine's resource, if Terraform makes it. With ssh, a new machine is then provisioned again."
  type        = string
  default     = null
}

variable "timeout_minutes" {
  description = "How long to wait for an SSH connection."
  type        = number
  default     = 20
  nullable    = false

  validation {
    condition     = var.timeout_minutes >= 1 && var.timeout_minutes <= 1440 && floor(var.timeout_minutes) == var.timeout_minutes
    error_message = "timeout_minutes must be a whole number from 1 to 1440."
  }
}
