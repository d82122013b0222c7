/* The script's requests, each with a conversation of its own, and their answers taken apart. */
#pragma once

#include "reader/reader.h"

/* Tells the script of each answer that has more to read. */
void answers_announce(struct reader *reader, nanos now);
void answers_note_bundle(const void *asker, const struct kept *kept);
