# make            the programs, in build/bin; the library and the operators, in build/lib and build/operators
# make install    or uninstall; PREFIX=/usr/local LIBDIR=PREFIX/lib DESTDIR=
# make deb        a Debian package, in build; REVISION=1
# make demo       run pods on a throwaway cluster; KEEP=1 opens a shell in it
# make test       unit, property and end-to-end tests; ALL=1 runs each of the last on both builds
# make test-vm    install the package in a virtual Debian machine, join it by kubeadm, and disturb it
# make chaos      kill podvisor's processes while pods churn; KILLS=1000 SEED=1
# make bench      measure podvisor beside kubelet, and a manager; ONLY="life exec-stdin" RUNS=1 ROUNDS=5
# make sanitize   the programs under ASan and UBSan and with crash points, in build/sanitize/bin
# make unit       the unit and property tests, in build/sanitize/tests
# make fuzz       run the fuzzers; see tests/fuzz/fuzz.mk
# make lint, format, compile_commands.json, clean

VERSION = 0.1.0
BUILD ?= build
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
OBJCOPY ?= objcopy

.PHONY: all install uninstall deb demo test test-vm chaos bench sanitize unit lint format clean compile_commands.json
.PHONY: programs unit-programs installed
.DELETE_ON_ERROR:
.SECONDARY:

# The goals that people type see to the set-up, then make again with its results.
again = scripts/setup $(1) && mkdir -p $(BUILD) && scripts/provide-nng >$(BUILD)/nng.mk && \
	$(MAKE) --no-print-directory -j$(JOBS)
SANITIZED = OUT=$(BUILD)/sanitize SANITIZE=1

all:
	+@$(call again,build) programs

# An earlier set-up stands: `sudo make install` has another cache, and would build again as root.
install:
	+@if [ -s $(BUILD)/nng.mk ] && [ $(BUILD)/nng.mk -nt scripts/provide-nng ]; \
	then $(MAKE) --no-print-directory -j$(JOBS) installed; else $(call again,build) installed; fi

uninstall:
	@$(installer) --undo

deb:
	+@$(call again,build) programs
	@OUT=$(call quoted,$(BUILD)) VERSION=$(VERSION)-$(or $(REVISION),1) scripts/package

sanitize:
	+@$(call again,build) $(SANITIZED) programs

unit:
	+@$(call again,test) $(SANITIZED) unit-programs

demo:
	+@$(call again,demo) programs
	@deploy/demo/run $(if $(KEEP),--keep)

test:
	+@$(call again,test) programs
	+@$(call again,test) $(SANITIZED) programs unit-programs
	@scripts/run-tests $(if $(ALL),--all)

test-vm:
	+@$(call again,vm) programs
	@tests/vm/run

chaos:
	+@$(call again,test) programs
	@tests/chaos/run $(if $(KILLS),--kills=$(KILLS)) $(if $(SEED),--seed=$(SEED))

bench:
	+@$(call again,bench) programs
	@tests/bench/run $(ONLY) $(if $(ROUNDS),--rounds=$(ROUNDS)) $(if $(RUNS),--runs=$(RUNS))

lint:
	@scripts/setup lint
	@scripts/lint

format:
	git ls-files -co --exclude-standard '*.[ch]' | xargs clang-format -i

compile_commands.json:
	+@$(call again,build) -s compile-commands

clean:
	rm -rf $(BUILD) compile_commands.json

# What follows is the build proper.

-include $(BUILD)/nng.mk
OUT ?= $(BUILD)

CFLAGS ?= -O2 -g
PRIVATE_CFLAGS = -D_GNU_SOURCE -DPODVISOR_VERSION=\"$(VERSION)\" -I. -Ilib $(NNG_CFLAGS)
PROJECT_CFLAGS = -std=gnu11 -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat-security $(PRIVATE_CFLAGS) -Iinclude -ffunction-sections -fdata-sections -fstack-protector-strong
PROJECT_LDFLAGS = -pthread -Wl,--gc-sections,--as-needed,-z,relro,-z,now
ifdef SANITIZE
# With the runtimes linked in, UBSan honours log_path as ASan does.
PROJECT_CFLAGS += -DPODVISOR_CRASH_POINTS -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
PROJECT_LDFLAGS += -fsanitize=address,undefined -static-libasan -static-libubsan
else
PROJECT_CFLAGS += -D_FORTIFY_SOURCE=2
# These run per pod, so they do without the dynamic loader. Not -static-pie: an rpath in LDFLAGS breaks that.
$(addprefix $(OUT)/bin/podvisor-,keeper launcher warden): PROJECT_LDFLAGS += -static
endif

# A program is the sources of its folders, those that it borrows, and what it uses of proto/ and lib/.
PROGRAMS = podvisor podvisorctl $(addprefix podvisor-,watcher patcher joiner nodeworker gateway webhook puller podworker prober keeper launcher pause warden)
podvisor_DIRS = supervisor $(addprefix supervisor/,config manager store)
podvisor_LIBS = $(IPC_LIBS) -lyaml
podvisorctl_DIRS = supervisor/ctl
podvisorctl_BORROWS = supervisor/config/values.c supervisor/oci_runtime.c
podvisorctl_LIBS = $(IPC_LIBS)
podvisor-watcher_DIRS = watcher watcher/static
podvisor-watcher_LIBS = $(IPC_LIBS) $(API_LIBS)
podvisor-patcher_DIRS = patcher
podvisor-patcher_LIBS = $(IPC_LIBS) $(API_LIBS)
podvisor-joiner_DIRS = patcher/joiner
podvisor-joiner_LIBS = $(IPC_LIBS) $(API_LIBS)
podvisor-nodeworker_DIRS = nodeworker $(addprefix nodeworker/,image plugin plugin/grpc pressure storage)
podvisor-nodeworker_LIBS = $(IPC_LIBS) -l:libcrypto.a $(GRPC_LIBS)
podvisor-gateway_DIRS = gateway gateway/stream gateway/usage lib/https
podvisor-gateway_LIBS = $(IPC_LIBS) $(SERVER_LIBS)
podvisor-webhook_DIRS = webhook lib/https
podvisor-webhook_LIBS = $(IPC_LIBS) $(SERVER_LIBS)
podvisor-puller_DIRS = nodeworker/puller nodeworker/image
podvisor-puller_LIBS = $(IPC_LIBS) -lcurl -larchive -lcrypto
podvisor-podworker_DIRS = podworker podworker/probe podworker/volume podworker/provider \
	podworker/provider/oci podworker/provider/process
podvisor-podworker_LIBS = $(IPC_LIBS) -l:libyaml.a
podvisor-prober_DIRS = podworker/prober
podvisor-prober_BORROWS = podworker/probe/outcome.c
podvisor-prober_LIBS = $(IPC_LIBS) -lcurl
podvisor-keeper_DIRS = podworker/keeper
podvisor-launcher_DIRS = podworker/provider/oci/launcher
podvisor-pause_DIRS = podworker/pause
podvisor-warden_DIRS = podworker/provider/process/warden
podvisor-warden_BORROWS = $(addprefix podworker/,provider/process/brand.c provider/process/terminal.c probe/kin.c probe/orphans.c)
podvisor-warden_LIBS = -l:libjson-c.a

IPC_LIBS = $(NNG_LIBS) -l:libjson-c.a
NNG_ARCHIVE = $(filter %.a,$(NNG_LIBS))
API_LIBS = -lcurl -lssl -lcrypto -lyaml
GRPC_LIBS = -lnghttp2 -lprotobuf-c
SERVER_LIBS = -levent_extra -levent_openssl -levent_core -lwslay -lz -lssl -lcrypto

sources = $(wildcard $(addsuffix /*.c,$(1)))
objects = $(patsubst %.c,$(OUT)/obj/%.o,$(1))
COMMON_SOURCES = $(call sources,proto proto/log lib/base lib/kube lib/operator)
PROGRAM_SOURCES = $(sort $(foreach p,$(PROGRAMS),$(call sources,$($(p)_DIRS))))
UNIT_SOURCES = $(call sources,tests/unit)
UNIT_MAINS = $(filter tests/unit/test_%,$(UNIT_SOURCES))
# An operator is one file: an example, or one that the end-to-end tests run.
OPERATOR_SOURCES = $(wildcard examples/operators/*.c tests/e2e/operators/*.c)
SOURCES = $(COMMON_SOURCES) $(PROGRAM_SOURCES) $(UNIT_SOURCES) $(OPERATOR_SOURCES)

LIBRARY = $(OUT)/lib/libpodvisor.a
# What provider.h declares, the podworker has.
LIBRARY_HEADERS = $(filter-out %/provider.h,$(wildcard include/podvisor/*.h))
LIBRARY_NEEDS = $(filter-out %.a,$(NNG_LIBS)) -pthread -Wl,--gc-sections
PRODUCTS = $(addprefix $(OUT)/bin/,$(PROGRAMS)) $(LIBRARY)

quoted = '$(subst ','\'',$(1))'
installer = $(foreach name,DESTDIR PREFIX LIBDIR OUT VERSION PROGRAMS LIBRARY_NEEDS NNG_LICENSE, \
	$(name)=$(call quoted,$($(name)))) scripts/install

programs: $(PRODUCTS) $(addprefix $(OUT)/operators/,$(basename $(notdir $(OPERATOR_SOURCES))))
	@:
installed: $(PRODUCTS)
	@$(installer)
unit-programs: $(UNIT_MAINS:tests/unit/%.c=$(OUT)/tests/%)
	@:

$(OUT)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(if $(V),,@)$(CC) $(CPPFLAGS) $(CFLAGS) $(PROJECT_CFLAGS) -MMD -MP -c -o $@ $<

# Only their tables are used, and no source includes their headers.
PROTOCOL_OBJECTS = $(patsubst %.proto,$(OUT)/obj/%.pb-c.o,$(wildcard nodeworker/plugin/grpc/*.proto))
$(OUT)/obj/%.pb-c.o: %.proto Makefile
	@mkdir -p $(@D)
	$(if $(V),,@)protoc-c --c_out=$(OUT)/obj $<
	$(if $(V),,@)$(CC) $(CPPFLAGS) $(CFLAGS) -ffunction-sections -fdata-sections -I$(OUT)/obj -c -o $@ $(@:.o=.c)
$(OUT)/bin/podvisor-nodeworker $(OUT)/obj/tested.a: $(PROTOCOL_OBJECTS)

$(OUT)/obj/common.a: $(call objects,$(COMMON_SOURCES))
$(OUT)/obj/tested.a: $(call objects,$(filter-out %/main.c $(UNIT_MAINS) $(OPERATOR_SOURCES),$(SOURCES)))
$(OUT)/obj/%.a:
	@rm -f $@
	$(if $(V),,@)$(AR) qcs $@ $^

# One object, with our own nng if there is one, in which only the public functions are global: no other name
# can meet one of a user's. Sections stay apart, so that an operator's link drops what it does not use.
$(LIBRARY): $(OUT)/obj/common.a $(NNG_ARCHIVE) $(LIBRARY_HEADERS) scripts/declared
	@echo "Linking $@"
	@mkdir -p $(@D) && rm -f $@ && scripts/declared $(LIBRARY_HEADERS) >$(OUT)/obj/exports
	$(if $(V),,@)$(CC) -r -nostdlib -Wl,--gc-sections,--unique,--force-group-allocation \
		$$(sed 's/^/-u /' $(OUT)/obj/exports) -o $(OUT)/obj/podvisor.o $(filter %.a,$^)
	$(if $(V),,@)$(OBJCOPY) --keep-global-symbols=$(OUT)/obj/exports $(OUT)/obj/podvisor.o
	$(if $(V),,@)$(AR) qcs $@ $(OUT)/obj/podvisor.o

link = $(if $(V),,@)mkdir -p $(@D) && $(CC) $(LDFLAGS) $(PROJECT_LDFLAGS) -o $@ $^

.SECONDEXPANSION:
$(OUT)/bin/%: $$(call objects,$$(call sources,$$($$*_DIRS)) $$($$*_BORROWS)) $(OUT)/obj/common.a $(NNG_ARCHIVE)
	@echo "Linking $@"
	$(link) $($*_LIBS)

# What a provider's shared object may call, as provider.h lists it. That includes our copy of json-c.
PROVIDER_CALLS = job_set_limit op_uid op_run_dir op_state_dir \
	$(shell scripts/declared $(patsubst %,include/podvisor/%.h,provider clock err json log mem))
$(OUT)/bin/podvisor-podworker: private PROJECT_LDFLAGS += -Wl,--export-dynamic-symbol='json_object_*' \
	$(foreach name,$(PROVIDER_CALLS),-Wl,--require-defined=$(name),--export-dynamic-symbol=$(name))

# These get what a user's operator gets, and no more.
$(call objects,$(OPERATOR_SOURCES)): PRIVATE_CFLAGS =
$(OUT)/operators/%: $(OUT)/obj/examples/operators/%.o $(LIBRARY)
	$(link) $(LIBRARY_NEEDS) -ljson-c
$(OUT)/operators/%: $(OUT)/obj/tests/e2e/operators/%.o $(LIBRARY)
	$(link) $(LIBRARY_NEEDS) -ljson-c

# It runs in a container that has no library, which rules out the sanitizers too.
$(OUT)/bin/podvisor-pause: podworker/pause/main.c Makefile
	@echo "Linking $@"
	$(if $(V),,@)mkdir -p $(@D) && $(CC) $(CPPFLAGS) $(CFLAGS) $(filter-out -fsanitize=%,$(PROJECT_CFLAGS)) \
		$(LDFLAGS) -static -Wl,--gc-sections -o $@ $<

$(OUT)/tests/%: $(OUT)/obj/tests/unit/%.o $(OUT)/obj/tested.a $(NNG_ARCHIVE)
	$(link) $(IPC_LIBS) $(API_LIBS) $(SERVER_LIBS) $(GRPC_LIBS) -larchive -lcmocka

-include tests/fuzz/fuzz.mk

.PHONY: compile-commands
compile-commands:
	@separator='['; for file in $(SOURCES); do \
		printf '%s\n{"directory": "%s", "file": "%s", "command": "%s -c %s"}' "$$separator" '$(CURDIR)' \
			"$$file" '$(CC) $(CFLAGS) $(subst \",\\\",$(PROJECT_CFLAGS))' "$$file"; separator=,; \
	done >compile_commands.json; printf '\n]\n' >>compile_commands.json

-include $(SOURCES:%.c=$(OUT)/obj/%.d)
