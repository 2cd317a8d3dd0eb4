# make check           runs the simulator's vectors under Verilator, and tries the scrubber
# make check-netlist   runs those that damage no memory on the netlist that Yosys makes
# make predictor       builds the program behind `make predict-rtl` of the folder above
# make ice40           builds everything for one iCE40 HX8K
# make ice40-nodes     builds the nodes FIRST to LAST, with their scrubber, for a chip of their own
# make ice40-combiner  builds the combiner for a chip of its own; TAKES_SAMPLES=1 suits analogue links
# make clean           removes what these rules made, and nothing else
#
# COPIES=1, 2 or 3 sets the copies of the logic, and CLOCK_HZ the clock. PCF names a file that places the pins.
include design.mk

FIRST ?= 0
LAST ?= $(if $(filter file,$(origin FIRST)),$(LAST_NODE),$(FIRST))
TAKES_SAMPLES ?= 0
PACKAGE ?= ct256
OPTIMISE ?= -O1
# Where a finished bitstream goes. A file there that these rules did not make is never replaced or removed.
BUILD ?= build
# All that the rules make on the way, with the tools' logs. Keep nothing of yours in it.
override WORK := .noisyvote-work
# From some placements nextpnr 0.4's router never ends, so each seed gets this many seconds of CPU time.
ROUTE_S ?= 180
SEEDS ?= 3 4 5 6 7 8

BENCH := $(WORK)/bench-$(COPIES)
CELLS ?= $(dir $(realpath $(shell command -v yosys)))../share/yosys/ice40/cells_sim.v
VERILATOR_FLAGS = -Wno-UNOPTFLAT -Wno-lint -Wno-style -Wno-fatal --unroll-stmts 100 \
    -j 2 -MAKEFLAGS "VM_PARALLEL_BUILDS=0 OPT_FAST=$(OPTIMISE)"
# A bench spends most of its time in Verilator's own library, unless that is optimised. The predictor hardly uses it.
VERILATE = verilator --binary $(VERILATOR_FLAGS) -MAKEFLAGS OPT_GLOBAL=-O1

.PHONY: check check-netlist predictor ice40 ice40-nodes ice40-combiner clean
.DELETE_ON_ERROR:

check: $(BENCH)/Vbench
	$<

$(BENCH)/Vbench: $(wildcard *.v *.sv *.vh)
	@mkdir -p $(BENCH)
	$(VERILATE) -GCOPIES=$(COPIES) --Mdir $(BENCH) --prefix Vbench --top-module $(BEFORE)bench $(BEFORE)bench.sv \
	    > $(BENCH)/log

# The Verilog, with the C's reader of tables, its names and its scaling of a score.
PREDICTOR := $(WORK)/predict
predictor: $(PREDICTOR)/predict

$(PREDICTOR)/predict: predict.cpp $(wildcard *.v *.vh ../c/* ../check/predict.c)
	@mkdir -p $(PREDICTOR)
	cd $(PREDICTOR) && $(CC) -std=c99 -O1 -c -I../../../c -DPREDICT=predict_in_rtl ../../../check/predict.c -o main.o
	cd $(PREDICTOR) && $(CC) -std=c99 -O1 -r ../../../c/*.c -o tables.o
	verilator --cc --exe --build $(VERILATOR_FLAGS) -MAKEFLAGS OPT_GLOBAL=-O0 --Mdir $(PREDICTOR) --prefix Vchip -o predict \
	    -CFLAGS "-I../../../c -DSCORE_BITS=$(SCORE_BITS) -DTIME_OUT_CLOCKS=$(TIME_OUT_CLOCKS)" -LDFLAGS "main.o tables.o" \
	    -GPERIOD=1000000000 --top-module $(BEFORE)ensemble $(BEFORE)ensemble.v ../../predict.cpp > $(PREDICTOR)/log

# $(call synthesise,NAME,TOP,PARAMETERS) builds $(WORK)/NAME.json.
define synthesise
	@mkdir -p $(WORK)
	yosys -q -l $(WORK)/$(1).yosys.log -p "read_verilog -defer *.v; \
	    chparam -set COPIES $(COPIES) -set CLOCK_HZ $(CLOCK_HZ) $(3) $(BEFORE)$(2); \
	    synth_ice40 -top $(BEFORE)$(2) -json $(WORK)/$(1).json" || { grep '^error:' $(WORK)/$(1).yosys.log; false; }
endef

# $(call withdraw,FILE) removes a bitstream, if it is still as these rules delivered it.
withdraw = if [ -f "$(1)" ] && [ ! -L "$(1)" ] && grep -sqxF -e "$$(cksum "$(1)")" $(WORK)/delivered; then rm "$(1)"; fi
# $(call refuse,FILE) fails if any other file has that name.
refuse = if [ -e "$(1)" ] || [ -L "$(1)" ]; then \
    echo "$(1) was not made by these rules, or has been edited; move it, or give another BUILD." >&2; exit 1; fi

# $(call bitstream,NAME,TOP,PARAMETERS) builds $(WORK)/NAME.bin. `icepack -s` leaves the flash awake for the scrubber.
define bitstream
	@$(call withdraw,$(BUILD)/$(1).bin); $(call refuse,$(BUILD)/$(1).bin)
	$(call synthesise,$(1),$(2),$(3))
	@nextpnr-ice40 --hx8k --package $(PACKAGE) --json $(WORK)/$(1).json --pack-only 2>&1 | awk -f fit.awk
	for seed in $(SEEDS); do \
	    (ulimit -t $(ROUTE_S); exec nextpnr-ice40 -q -l $(WORK)/$(1).nextpnr.log --hx8k --package $(PACKAGE) \
	        $(if $(PCF),--pcf $(PCF)) --freq $(CLOCK_HZ)e-6 --seed $$seed \
	        --json $(WORK)/$(1).json --asc $(WORK)/$(1).asc); \
	    status=$$?; [ $$status -eq 137 ] || [ $$status -eq 152 ] || break; \
	    echo "Routing with the seed $$seed did not end in $(ROUTE_S) s."; \
	done; exit $$status
	@awk '/Max frequency/ { mhz = $$(NF - 5) } END { print "clock        up to " mhz " MHz" }' $(WORK)/$(1).nextpnr.log
	icepack -s $(WORK)/$(1).asc $(WORK)/$(1).bin
endef

# Puts the scrubber's intact images behind the bitstream, so that one file programs the flash.
with_images = $(if $(wildcard flash.bin),dd if=flash.bin of=$(WORK)/$(1).bin bs=$(FLASH_AT) seek=1 2> /dev/null)

# $(call deliver,NAME) copies it to $(BUILD)/NAME.bin, and notes its checksum.
define deliver
	@$(call refuse,$(BUILD)/$(1).bin)
	@mkdir -p "$(BUILD)"
	cp $(WORK)/$(1).bin "$(BUILD)/$(1).bin"
	@cksum "$(BUILD)/$(1).bin" >> $(WORK)/delivered
endef

check-netlist:
	$(call synthesise,ensemble,ensemble)
	yosys -q -p "read_json $(WORK)/ensemble.json; hierarchy -top $(BEFORE)ensemble; opt_clean -purge; rename -hide w:* c:*; \
	    splitnets; write_verilog -noattr $(WORK)/netlist.v"
	$(VERILATE) -Wno-TIMESCALEMOD -DNO_ICE40_DEFAULT_ASSIGNMENTS --timescale 1ps/1ps --Mdir $(WORK)/netlist \
	    --prefix Vnetlist_bench --top-module $(BEFORE)netlist_bench $(BEFORE)netlist_bench.sv \
	    $(WORK)/netlist.v $(CELLS) > $(WORK)/netlist.log
	$(WORK)/netlist/Vnetlist_bench

ice40:
	$(call bitstream,ensemble,ensemble)
	$(call with_images,ensemble)
	$(call deliver,ensemble)

ice40-combiner:
	$(call bitstream,combiner,combiner,-set TAKES_SAMPLES $(TAKES_SAMPLES))
	$(call deliver,combiner)

ice40-nodes:
	$(call bitstream,nodes-$(FIRST)-$(LAST),node_group,-set FIRST $(FIRST) -set LAST $(LAST))
	$(call with_images,nodes-$(FIRST)-$(LAST))
	$(call deliver,nodes-$(FIRST)-$(LAST))

clean:
	@[ ! -f $(WORK)/delivered ] || while read -r sum size file; do $(call withdraw,$$file); done < $(WORK)/delivered
	rm -rf $(WORK)
