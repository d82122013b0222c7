resource "evenwire_clustering" "site" {
  tenant_id = evenwire_tenant.acme.id
  corpus_id = evenwire_corpus.site.id
  min_size  = 8

  # A version that pads too much never reaches the service.
  lifecycle {
    postcondition {
      condition     = self.mean_overhead <= 2
      error_message = "Padding would more than triple the average page."
    }
  }
}
