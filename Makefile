# A thin front for Meson.
BUILD ?= build
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3

.PHONY: all test install clean

all: $(BUILD)/build.ninja
	ninja -C $(BUILD)

$(BUILD)/build.ninja:
	meson setup $(BUILD)

test: all
	ninja -C $(BUILD) unit-tests
	WEFT_BUILD=$(BUILD) $(PYTHON) -m pytest $(TESTS)

install: all
	meson configure $(BUILD) --prefix=$(abspath $(PREFIX))
	meson install -C $(BUILD)

clean:
	rm -rf $(BUILD)
