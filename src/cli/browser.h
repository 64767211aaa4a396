/* Shows a file in the user's browser: the one that $BROWSER names, or else the desktop's. */
#pragma once

#include "base/error.h"

/* Does not wait for the browser to close. An error says why there is none to be had. */
struct weft_error *browser_open(const char *path);
