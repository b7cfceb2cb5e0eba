# make fuzz SECONDS=60   run each libFuzzer target that long; its corpus grows in build/fuzz/corpus
# make fuzz-check        a fixed number of runs from the seeds alone, with a fixed random seed
# Both take FUZZERS="NAME..." and need clang. The layer target needs root.

FUZZERS ?= reference quantity challenge layer spdy websocket
FUZZ_CC ?= clang
FUZZ_OUT = $(BUILD)/fuzz
FUZZ_FLAGS = -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

FUZZ_BASE = $(addprefix lib/base/,buf.c err.c mem.c text.c)
fuzz_reference_SOURCES = $(addprefix nodeworker/image/,reference.c digest.c)
fuzz_quantity_SOURCES = lib/kube/quantity.c
fuzz_challenge_SOURCES = nodeworker/puller/challenge.c
fuzz_layer_SOURCES = lib/base/file.c $(addprefix nodeworker/puller/,unpack.c place.c overlay.c)
fuzz_layer_LIBS = -larchive
FUZZ_CALLER = tests/unit/caller.c gateway/stream/spdy_dictionary.c
fuzz_spdy_SOURCES = $(FUZZ_CALLER) gateway/stream/spdy.c
fuzz_spdy_LIBS = -lz
fuzz_websocket_SOURCES = $(FUZZ_CALLER) $(addprefix gateway/stream/,websocket.c resize.c) \
	$(addprefix lib/base/,json.c file.c clock.c)
fuzz_websocket_LIBS = -lz -lwslay -lcrypto -ljson-c

.PHONY: fuzz fuzz-check fuzz-programs
fuzz fuzz-check:
	@scripts/setup test
	+@$(MAKE) --no-print-directory -j$(JOBS) fuzz-programs
	@tests/fuzz/run $(FUZZ_OUT) $(if $(filter fuzz,$@),$(or $(SECONDS),60),check) $(FUZZERS)

fuzz-programs: $(addprefix $(FUZZ_OUT)/fuzz_,$(FUZZERS))
	@:

$(FUZZ_OUT)/obj/%.o: %.c tests/fuzz/fuzz.mk
	@mkdir -p $(@D)
	$(if $(V),,@)$(FUZZ_CC) $(FUZZ_FLAGS) -std=gnu11 -Wall -Wextra -Werror -Wno-unused-variable -D_GNU_SOURCE \
		-I. -Ilib -Iinclude -MMD -MP -c -o $@ $<

fuzz_objects = $(patsubst %.c,$(FUZZ_OUT)/obj/%.o,tests/fuzz/fuzz_$(1).c $(fuzz_$(1)_SOURCES) $(FUZZ_BASE))

$(FUZZ_OUT)/fuzz_%: $$(call fuzz_objects,$$*)
	$(if $(V),,@)$(FUZZ_CC) $(FUZZ_FLAGS) -o $@ $^ $(fuzz_$*_LIBS)

compile-commands: SOURCES += $(wildcard tests/fuzz/*.c)

-include $(patsubst %.o,%.d,$(foreach name,$(FUZZERS),$(call fuzz_objects,$(name))))
