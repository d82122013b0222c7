"""Corpora, clustering and schedules, with no web and no database."""
