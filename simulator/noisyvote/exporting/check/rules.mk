# The sources of each chip. A node also needs its own c/node_N.c.
NODE_SOURCES = c/coder.c c/coder_tables.c c/node.c $(wildcard c/walk.c c/network.c)
COMBINER_SOURCES = c/receiver.c c/combiner.c c/result.c c/combiner_tables.c
SOURCES = $(wildcard c/*.c)
HEADERS = $(wildcard c/*.h check/*.h)
VECTORS = check/check.c check/vectors.c

CFLAGS ?= -O2
STRICT = -std=c99 -Wall -Wextra -Werror -Ic

ARM ?= arm-none-eabi-
ARM_FLAGS ?= -mcpu=cortex-m3 -mthumb -O2
ARM_LINK = $(ARM)gcc $(STRICT) $(ARM_FLAGS) -ffreestanding -nostdlib -ffunction-sections -fdata-sections -Wl,--gc-sections
QEMU ?= qemu-system-arm
NODE ?= 0

# Goes before a command that reads the file ROWS. A relative path counts from where `make` was called, or else from here.
export ROWS
CALLED_FROM := $(PWD)
export CALLED_FROM
with_rows = [ -n "$$ROWS" ] || { echo "Name a table of raw features: make $@ ROWS=file.csv" >&2; exit 2; }; \
    case "$$ROWS" in /*) ;; *) [ ! -e "$$CALLED_FROM/$$ROWS" ] || ROWS="$$CALLED_FROM/$$ROWS" ;; esac; < "$$ROWS"

.PHONY: check-host check-qemu predict size

predict: $(SOURCES) $(HEADERS)
	@mkdir -p $(WORK)
	@$(CC) $(STRICT) $(CFLAGS) c/*.c check/predict.c -o $(WORK)/predict
	@$(with_rows) $(WORK)/predict

check-host: $(SOURCES) $(HEADERS) $(VECTORS)
	@mkdir -p $(WORK)
	$(CC) $(STRICT) $(CFLAGS) c/*.c $(VECTORS) check/host.c -o $(WORK)/check
	$(WORK)/check

check-qemu: $(SOURCES) $(HEADERS) $(VECTORS)
	@mkdir -p $(WORK)
	$(ARM_LINK) c/*.c $(VECTORS) check/cortex_m3.c -T check/cortex_m3.ld -lgcc -o $(WORK)/check.elf
	$(QEMU) -M mps2-an385 -display none -monitor none -serial none -nic none -icount shift=7 \
	    -semihosting-config enable=on,target=native,chardev=out -chardev stdio,id=out -kernel $(WORK)/check.elf </dev/null

# Links the whole design, one node and the combiner, each by itself. Flash is `text`, and RAM is `bss` and the stack.
size: $(SOURCES) $(HEADERS)
	@mkdir -p $(WORK)
	@$(ARM_LINK) c/*.c -lgcc -e noisyvote_predict -u noisyvote_scrub -o $(WORK)/whole.elf
	@$(ARM_LINK) $(NODE_SOURCES) c/node_$(NODE).c -lgcc -e noisyvote_node_run -u noisyvote_code \
	    -u noisyvote_node_scrub -u noisyvote_node_$(NODE) -o $(WORK)/node.elf
	@$(ARM_LINK) $(COMBINER_SOURCES) -lgcc -e noisyvote_combine -u noisyvote_clear -u noisyvote_receive \
	    -o $(WORK)/combiner.elf
	@$(ARM)size $(WORK)/whole.elf $(WORK)/node.elf $(WORK)/combiner.elf
