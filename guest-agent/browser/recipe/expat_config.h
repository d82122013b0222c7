/* Expat, as small as it can be, for a module that has no files and no environment. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define BYTEORDER 1234
#define XML_DTD 1
#define XML_GE 1
#define XML_MIN_SIZE

#define HAVE_ARC4RANDOM_BUF
#define arc4random_buf random_bytes
void random_bytes(void *to, size_t size);

/* Both serve only its switches for debugging. */
#define getenv(name) NULL
#define fprintf(...) 0
