#include "gateway/stream/resize.h"

#include <strings.h>

#include "base/json.h"

/* Clients spell the keys in either case, as Go lets them. -1 if it is no size. */
static int64_t side(json *size, const char *name)
{
	int64_t value = -1;
	json_each_key(size, entry)
		if (strcasecmp(entry.key, name) == 0)
			value = json_int(entry.value, "", -1);
	return value >= 0 && value <= UINT16_MAX ? value : -1;
}

static bool read_size(struct resizes *r, size_t len)
{
	struct err e;
	auto_json json *size = len <= sizeof(r->text) ? json_parse(r->text, len, &e) : NULL;
	int64_t width = side(size, "width"), height = side(size, "height");
	if (width < 0 || height < 0)
		return false;
	r->width = width;
	r->height = height;
	return true;
}

bool resize_read(struct resizes *r, const char *data, size_t len)
{
	bool has_come = false;
	for (size_t i = 0; i < len; i++) {
		if (r->len < sizeof(r->text))
			r->text[r->len] = data[i];
		r->len++;
		if (data[i] == '}')
			has_come |= read_size(r, TAKE_LEAVING(r->len, 0));
	}
	return has_come;
}
