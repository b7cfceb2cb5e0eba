/*
 * verdict.h - how a command or an attachment ended, in the words of the error stream
 */
#pragma once

#include <stdbool.h>

/* Every verdict that is a Status starts so. */
#define VERDICT_START "{\"metadata\":{},\"status\":"

/*
 * A Status, or else plain text, which is empty for success; to free. The code and the error are those
 * of a console's end. A container's exit is no failure of the attachment.
 */
char *verdict_text(bool as_status, bool of_command, int code, const char *error);
