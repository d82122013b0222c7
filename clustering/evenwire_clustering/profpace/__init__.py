"""ProfPace: tighter schedules, from traces of when a guest had each response ready."""
