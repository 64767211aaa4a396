# A thin front for Meson.
BUILD ?= build
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
MAKEFLAGS += --no-print-directory

.PHONY: all test install clean

all: $(BUILD)/build.ninja
	ninja -C $(BUILD)

# The installed tree is relocatable, so it is built for / and placed by `install`: a change of
# PREFIX rebuilds nothing.
$(BUILD)/build.ninja:
	meson setup --prefix=/ $(MESON_FLAGS) $(BUILD) || \
		{ scripts/install-packages --explain build; exit 1; }

test:
	@scripts/install-packages build test
	@$(MAKE) all
	ninja -C $(BUILD) unit-tests
	WEFT_BUILD=$(BUILD) $(PYTHON) -m pytest $(TESTS)

install: all
	meson install -C $(BUILD) --no-rebuild --destdir "$(abspath $(DESTDIR)$(abspath $(PREFIX)))"

clean:
	rm -rf $(BUILD)
