#include "nodeworker/pressure/strain.h"

#include "kube/amounts.h"
#include "proto/settings.h"

enum pressure strain_kind(enum signal signal)
{
	return signal <= SIGNAL_PODS_MEMORY ? PRESSURE_MEMORY
	       : signal == SIGNAL_PIDS      ? PRESSURE_PIDS
					    : PRESSURE_DISK;
}

static json *setting_for(json *by_signal, enum signal signal)
{
	json *own = json_key(by_signal, signal_names[signal]);
	return own || signal != SIGNAL_PODS_MEMORY ? own : json_key(by_signal, signal_names[SIGNAL_MEMORY]);
}

/* Returns whether it calls for an eviction. */
static bool follow(struct strain *s, struct shortage *it, const struct reading *reading, int64_t now_ms)
{
	int64_t *since_ms = &s->met_since_ms[it->is_soft][it->signal];
	bool *is_due = &s->is_due[it->is_soft][it->signal];
	const char *reclaim = json_str(setting_for(settings.eviction_reclaim, it->signal), "");
	it->threshold = threshold_amount(signals_threshold(it->signal, it->is_soft), reading->capacity);
	it->available = reading->available;
	int64_t needed =
		amounts_sum(it->threshold, *is_due ? threshold_amount(reclaim, reading->capacity) : 0);
	if (!reading->capacity || reading->available >= needed) {
		*since_ms = 0;
		*is_due = false;
		return false;
	}
	*since_ms = *since_ms ? *since_ms : now_ms;
	s->felt_until_ms[strain_kind(it->signal)] = now_ms + settings.pressure_linger_ms;
	*is_due =
		!it->is_soft ||
		now_ms - *since_ms >= json_int(setting_for(settings.eviction_soft_grace, it->signal), "", 0);
	return *is_due;
}

struct shortage strain_update(struct strain *s, const struct reading readings[SIGNAL_COUNT], int64_t now_ms)
{
	struct shortage first = { .signal = SIGNAL_COUNT };
	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
		for (int is_soft = 0; is_soft < 2; is_soft++) {
			struct shortage it = { .signal = signal, .is_soft = is_soft };
			if (follow(s, &it, &readings[signal], now_ms) && first.signal == SIGNAL_COUNT)
				first = it;
		}
	}
	for (enum pressure kind = 0; kind < PRESSURE_COUNT; kind++)
		s->is_felt[kind] = now_ms <= s->felt_until_ms[kind];
	return first;
}
