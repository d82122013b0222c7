/* URLs in the site's own pages, read as a browser reads them. */
#pragma once

#include "serve/site.h"

/* The target that a browser would ask this site for, on meeting `url` in the document at the target
 * `base`. NULL if it would ask another site, or none. With `base` NULL, relative URLs lead to
 * another site. The caller frees it. */
char *url_resolve(const struct site *site, const char *base, const char *url, size_t size);

/* Fails if the URL is relative, or is not http or https. */
bool url_names_origin(struct origin *origin, const char *url);

/* If the URL names this site's origin, returns how many of its bytes do, and sets what must take
 * their place for it to mean the same at the reader's address. Otherwise returns 0. */
size_t url_own_origin(const struct site *site, const char *url, size_t size,
                      const char **replacement);

/* Finds the URL in "5; url=URL", where "url=" may be missing and the URL may be in quotes. */
const char *url_in_refresh(const char *value, size_t *size);
/* Finds the next URL of a srcset and moves `*rest` past its descriptors. NULL at the end. */
const char *url_in_srcset(const char **rest, size_t *size);
