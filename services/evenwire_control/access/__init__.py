"""Who a caller is and what it did: tokens, the audit log and the record of revocations."""
