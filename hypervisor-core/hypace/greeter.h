/* The thread that answers knocks, so that no release thread does a key agreement. */
#pragma once

/* The thread's body. `argument` is the struct daemon. It ends when that one's `knocks` are shut. */
void *greeter_run(void *argument);
