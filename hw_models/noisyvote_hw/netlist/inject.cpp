// Runs rows through 256 copies of the netlist of an exported `ensemble`, each with an upset of its own.
//
// This is parallel fault simulation: a net is a wide word, and each bit of it, a *lane*, belongs to one copy. Lane 0
// has no upset. A gate is worked out only when one of its inputs has changed. simulator.py writes the file `job`, and
// reads the files `results` and `lanes`.
#include <cstdint>
#include <fstream>
#include <vector>

// It marks the work of one clock. All that this calls is inlined into it, so marking more is slow to compile.
#if defined(__x86_64__) && defined(__GLIBC__)
#define FOR_EACH_PROCESSOR __attribute__((target_clones("avx2", "default"), flatten))
#else
#define FOR_EACH_PROCESSOR
#endif

constexpr int LANES = 256, PARTS = LANES / 64, RAM_BITS = 4096;
using Numbers = std::vector<int32_t>;

struct alignas(LANES / 8) Lanes {
    typedef uint64_t Bits __attribute__((vector_size(LANES / 8)));
    Bits bits = {};

    static Lanes all(bool level) { return {Bits{} - level}; }
    static Lanes only(int lane) {
        Lanes own;
        own.bits[lane / 64] = uint64_t{1} << lane % 64;
        return own;
    }

    Lanes operator~() const { return {~bits}; }
    Lanes operator&(const Lanes &other) const { return {bits & other.bits}; }
    Lanes operator|(const Lanes &other) const { return {bits | other.bits}; }
    Lanes operator^(const Lanes &other) const { return {bits ^ other.bits}; }
    bool operator[](int lane) const { return bits[lane / 64] >> lane % 64 & 1; }
    explicit operator bool() const { return (bits[0] | bits[1]) | (bits[2] | bits[3]); }

    Lanes with(const Lanes &value, const Lanes &where) const { return *this ^ ((*this ^ value) & where); }
    Lanes unlike(int lane) const { return *this ^ all((*this)[lane]); }
    int lowest() const {
        int part = 0;
        while (!bits[part]) part++;
        return 64 * part + __builtin_ctzll(bits[part]);
    }
    template <class Visit>
    void each(Visit visit) const {
        for (int part = 0; part < PARTS; part++)
            for (uint64_t left = bits[part]; left; left &= left - 1) visit(64 * part + __builtin_ctzll(left));
    }
};

// The job is a series of lists, each after its length. Members that are read from it are declared in its order.
static Numbers next_list() {
    static std::ifstream job("job", std::ios::binary);
    int32_t length = 0;
    job.read(reinterpret_cast<char *>(&length), sizeof length);
    Numbers list(length);
    job.read(reinterpret_cast<char *>(list.data()), sizeof length * length);
    return list;
}

template <class Record>
static std::vector<Record> next_records() {
    const Numbers list = next_list();
    const auto *first = reinterpret_cast<const Record *>(list.data());
    return {first, first + list.size() * sizeof(int32_t) / sizeof(Record)};
}

// A LUT, a carry, or the logic before a flip-flop. Gates are listed after those that feed them.
struct Gate {
    int32_t output, inputs[4], table;
};

struct FlipFlop {
    int32_t output, next;
};

// An SB_RAM40_4K. In mode m it has 256 << m words of 16 >> m bits.
struct Ram {
    int32_t read_mode, write_mode, read[2], write[2], read_at[11], write_at[11], mask[16], data[16], output[16];
};

enum Target { LUT, REGISTER, RAM };

struct Upset {
    int32_t target, place, bit, clock;  // `place` is a gate, a net or a RAM
};

struct Circuit {
    std::vector<Lanes> nets = std::vector<Lanes>(next_list()[0]);
    std::vector<Gate> gates = next_records<Gate>();
    std::vector<FlipFlop> flip_flops = next_records<FlipFlop>();
    std::vector<Ram> rams = next_records<Ram>();
    std::vector<Lanes> stored;

    std::vector<int32_t> first_reader, readers;  // the gates that read each net
    std::vector<uint64_t> is_stale;              // a bit for each gate
    std::vector<int32_t> upset_of;               // for each gate, its place in `upset_lanes`, or 0
    std::vector<Lanes> upset_lanes = {Lanes{}};
    Lanes upset_entry[4];  // in each lane, the index of the bit of a table that is flipped
    std::vector<std::pair<int32_t, Lanes>> pending;

    Circuit() : is_stale(gates.size() / 64 + 1), upset_of(gates.size()) {
        for (int32_t bit : next_list()) stored.push_back(Lanes::all(bit));
        std::vector<Numbers> by_net(nets.size());
        for (size_t at = 0; at < gates.size(); at++) {
            mark(at);
            for (int32_t net : gates[at].inputs) by_net[net].push_back(at);
        }
        for (const Numbers &own : by_net) {
            first_reader.push_back(readers.size());
            readers.insert(readers.end(), own.begin(), own.end());
        }
        first_reader.push_back(readers.size());
        nets[1] = Lanes::all(true);
    }

    void mark(uint32_t gate) { is_stale[gate / 64] |= uint64_t{1} << gate % 64; }

    void set(int32_t net, const Lanes &value) {
        if (!(nets[net] ^ value)) return;
        nets[net] = value;
        for (int32_t at = first_reader[net], end = first_reader[net + 1]; at < end; at++) mark(readers[at]);
    }

    void work_out(int at) {
        const Gate &gate = gates[at];
        const Lanes a = nets[gate.inputs[0]], b = nets[gate.inputs[1]];
        const Lanes c = nets[gate.inputs[2]], d = nets[gate.inputs[3]];
        const Lanes of_a[4] = {Lanes::all(false), ~a, a, Lanes::all(true)};
        const auto of_b = [&](int first) { return of_a[gate.table >> first & 3].with(of_a[gate.table >> (first + 2) & 3], b); };
        Lanes value = of_b(0).with(of_b(4), c).with(of_b(8).with(of_b(12), c), d);
        if (upset_of[at]) {
            const Lanes elsewhere = (a ^ upset_entry[0]) | (b ^ upset_entry[1]) | (c ^ upset_entry[2]) | (d ^ upset_entry[3]);
            value = value ^ (upset_lanes[upset_of[at]] & ~elsewhere);
        }
        set(gate.output, value);
    }

    void settle() {
        for (size_t part = 0; part < is_stale.size(); part++) {
            while (const uint64_t left = is_stale[part]) {
                is_stale[part] = left & (left - 1);
                work_out(64 * part + __builtin_ctzll(left));
            }
        }
    }

    // Calls `visit` with each bit of each word that some lanes address, its data pin, and those lanes.
    template <class Visit>
    void access(const int32_t *address, Lanes lanes, int mode, Visit visit) const {
        while (lanes) {
            int lane = lanes.lowest(), at = 0;
            Lanes alike = lanes;
            for (int i = 0; i < 8 + mode; i++) {
                at |= nets[address[i]][lane] << i;
                alike = alike & ~nets[address[i]].unlike(lane);
            }
            const int middle = ((1 << mode) - 1) / 2;
            for (int first = 0; first < 16; first += 1 << mode)
                visit((at & 255) * 16 + first + (at >> 8), first + middle, alike);
            lanes = lanes & ~alike;
        }
    }

    void clock_ram(const Ram &ram, Lanes *bits, const Lanes &running) {
        if (const Lanes reading = nets[ram.read[0]] & nets[ram.read[1]] & running) {
            Lanes output[16];
            for (int pin = 0; pin < 16; pin++) output[pin] = nets[ram.output[pin]];
            access(ram.read_at, reading, ram.read_mode, [&](int bit, int pin, const Lanes &lanes) {
                output[pin] = output[pin].with(bits[bit], lanes);
            });
            for (int pin = 0; pin < 16; pin++) pending.emplace_back(ram.output[pin], output[pin]);
        }
        const Lanes writing = nets[ram.write[0]] & nets[ram.write[1]] & running;
        access(ram.write_at, writing, ram.write_mode, [&](int bit, int pin, const Lanes &lanes) {
            bits[bit] = bits[bit].with(nets[ram.data[pin]], ram.write_mode ? lanes : lanes & ~nets[ram.mask[pin]]);
        });
    }

    // The lanes that are not running stand still, so that none depends on how long the others take.
    void clock(const Lanes &running) {
        pending.clear();
        for (size_t at = 0; at < rams.size(); at++) clock_ram(rams[at], &stored[RAM_BITS * at], running);
        for (const FlipFlop &each : flip_flops) set(each.output, nets[each.output].with(nets[each.next], running));
        for (const auto &[net, value] : pending) set(net, value);
    }

    void strike(const Upset &upset, int lane) {
        const Lanes own = Lanes::only(lane);
        if (upset.target == REGISTER) set(upset.place, nets[upset.place] ^ own);
        if (upset.target == RAM) stored[RAM_BITS * upset.place + upset.bit] = stored[RAM_BITS * upset.place + upset.bit] ^ own;
        if (upset.target != LUT) return;
        if (!upset_of[upset.place]) upset_of[upset.place] = upset_lanes.size(), upset_lanes.emplace_back();
        upset_lanes[upset_of[upset.place]] = upset_lanes[upset_of[upset.place]] | own;
        for (int i = 0; i < 4; i++) upset_entry[i] = upset_entry[i].with(Lanes::all(upset.bit >> i & 1), own);
        mark(upset.place);
    }

    // The lanes whose registers or block RAMs differ from lane 0's.
    Lanes changed() const {
        Lanes found;
        for (const FlipFlop &each : flip_flops) found = found | nets[each.output].unlike(0);
        for (const Ram &ram : rams)
            for (int32_t net : ram.output) found = found | nets[net].unlike(0);
        for (const Lanes &bit : stored) found = found | bit.unlike(0);
        return found;
    }
};

// An SPI flash for each lane. It knows the command READ, and otherwise reads as erased.
struct Flash {
    Numbers pins = next_list();  // select, clock, data in, data out
    int32_t first_address = next_list()[0];
    Numbers bytes = next_list();
    Lanes was_high, was_selected;
    uint32_t clocks[LANES] = {}, command[LANES] = {};

    void follow(Circuit &circuit) {
        const Lanes selected = ~circuit.nets[pins[0]], high = circuit.nets[pins[1]], taken = circuit.nets[pins[2]];
        Lanes given = circuit.nets[pins[3]];
        (was_selected & ~selected).each([&](int lane) { clocks[lane] = 0; });
        (selected & high & ~was_high).each([&](int lane) {
            if (clocks[lane]++ < 32) command[lane] = command[lane] << 1 | taken[lane];
        });
        (selected & ~high & was_high).each([&](int lane) {
            if (clocks[lane] < 32) return;
            const uint32_t at = command[lane] - (0x03 << 24) - first_address + (clocks[lane] - 32) / 8;
            const bool level = at >= bytes.size() || bytes[at] >> (7 - clocks[lane] % 8) & 1;
            given.bits[lane / 64] ^= uint64_t{level != given[lane]} << lane % 64;
        });
        was_high = high;
        was_selected = selected;
        circuit.set(pins[3], given);
    }
};

// Drives the ports as the exported page tells an integrator to, and notes each lane's results.
struct Host {
    enum Flag { ANSWERED, DEGRADED, REFUSED, SCRUB_FAILED, FAILED, TIMED_OUT, FLAGS };

    Circuit circuit;
    Flash flash;
    int32_t reset = next_list()[0], ready = next_list()[0], feature_write = next_list()[0], start = next_list()[0];
    int32_t score_valid = next_list()[0], done = next_list()[0];
    Numbers feature_at = next_list(), feature = next_list(), score_class = next_list(), score = next_list();
    Numbers decision = next_list();
    Numbers flag_nets = next_list();  // in the order of Flag
    Numbers tied_high = next_list();
    Numbers watched = next_list();  // nets on which any difference from lane 0 is noted
    int32_t features = next_list()[0], classes = next_list()[0], patience = next_list()[0];
    Numbers rows = next_list();
    std::vector<Upset> upsets = next_records<Upset>();

    Lanes alive, strayed, flags[FLAGS];
    std::vector<Lanes> latest_scores = std::vector<Lanes>(classes * score.size());
    std::vector<Lanes> scores;  // as they stood at `done`: one that comes later is too late for that result
    std::vector<Lanes> decided = std::vector<Lanes>(decision.size());
    int64_t now = 0;  // the clocks that lane 0 has run
    std::ofstream results{"results", std::ios::binary};

    void drive(const Numbers &port, uint32_t value) {
        for (size_t bit = 0; bit < port.size(); bit++) circuit.set(port[bit], Lanes::all(value >> bit & 1));
    }

    FOR_EACH_PROCESSOR void settle() {
        circuit.settle();
        flash.follow(circuit);
        circuit.settle();
    }

    void note_scores(const Lanes &valid) {
        for (int k = 0; k < classes; k++) {
            Lanes own = valid;
            for (size_t bit = 0; bit < score_class.size(); bit++)
                own = own & (circuit.nets[score_class[bit]] ^ Lanes::all(!(k >> bit & 1)));
            for (size_t bit = 0; bit < score.size() && own; bit++) {
                Lanes &kept = latest_scores[k * score.size() + bit];
                kept = kept.with(circuit.nets[score[bit]], own);
            }
        }
    }

    FOR_EACH_PROCESSOR void tick(const Lanes &running) {
        if (const Lanes valid = circuit.nets[score_valid] & running) note_scores(valid);
        if (running[0])
            for (int32_t net : watched) strayed = strayed | (circuit.nets[net].unlike(0) & running);
        circuit.clock(running);
        now += running[0];
        for (size_t at = 0; at < upsets.size() && running[0]; at++)
            if (upsets[at].clock == now) circuit.strike(upsets[at], at + 1);
        settle();
    }

    // Runs each lane until this net is high. A lane that raises `failed`, or takes too long, is run no more.
    void await(int32_t net) {
        for (int32_t waited = 0;; waited++) {
            flags[FAILED] = flags[FAILED] | (circuit.nets[flag_nets[FAILED]] & alive);
            alive = alive & ~flags[FAILED];
            const Lanes waiting = alive & ~circuit.nets[net];
            if (!waiting) return;
            if (waited == patience) {
                flags[TIMED_OUT] = waiting | flags[TIMED_OUT];
                alive = alive & ~waiting;
                return;
            }
            tick(waiting);
        }
    }

    void pulse(int32_t net) {
        circuit.set(net, Lanes::all(true));
        settle();
        tick(alive);
        circuit.set(net, Lanes::all(false));
        settle();
    }

    void infer(const int32_t *row) {
        for (int at = 0; at < features; at++) {
            drive(feature_at, at);
            drive(feature, row[at]);
            pulse(feature_write);
            await(ready);
        }
        pulse(start);
        await(done);
        for (int flag = 0; flag < FAILED; flag++) flags[flag] = circuit.nets[flag_nets[flag]];
        for (size_t bit = 0; bit < decision.size(); bit++) decided[bit] = circuit.nets[decision[bit]];
        scores = latest_scores;
        const Lanes failed = flags[FAILED], timed_out = flags[TIMED_OUT];
        tick(alive);
        await(ready);
        stopped_after = (flags[FAILED] ^ failed) | (flags[TIMED_OUT] ^ timed_out);
    }
    Lanes stopped_after;  // the lanes that gave their result, and then stopped before the next row

    static int64_t number(const Lanes *bits, size_t count, int lane) {
        uint64_t value = 0;
        for (size_t bit = 0; bit < count; bit++) value |= uint64_t{bits[bit][lane]} << bit;
        return value;
    }

    void write(int64_t value) { results.write(reinterpret_cast<char *>(&value), sizeof value); }

    // Writes the result of lane 0, and of each of these lanes that differs from it.
    void report(int inference, const Lanes &answering) {
        Lanes differing = Lanes::only(0);
        for (int flag = 0; flag < FAILED; flag++) differing = differing | flags[flag].unlike(0);
        for (const Lanes &bit : decided) differing = differing | bit.unlike(0);
        for (const Lanes &bit : scores) differing = differing | bit.unlike(0);
        (differing & answering).each([&](int lane) {
            for (int64_t value : {int64_t{inference}, int64_t{lane}, now}) write(value);
            write(number(flags, FAILED, lane));
            write(number(decided.data(), decided.size(), lane));
            for (int k = 0; k < classes; k++) write(number(&scores[k * score.size()], score.size(), lane));
        });
    }

    void run() {
        for (size_t lane = 0; lane <= upsets.size(); lane++) alive = alive | Lanes::only(lane);
        for (int32_t net : tied_high) circuit.set(net, Lanes::all(true));
        for (size_t at = 0; at < upsets.size(); at++)
            if (upsets[at].clock == 0) circuit.strike(upsets[at], at + 1);
        pulse(reset);
        await(ready);
        for (size_t at = 0; at < rows.size() / features && alive[0]; at++) {
            infer(&rows[at * features]);
            report(at, alive | stopped_after);
        }
        std::ofstream lanes("lanes", std::ios::binary);
        for (const Lanes &marks : {flags[FAILED], flags[TIMED_OUT], circuit.changed(), strayed})
            for (size_t lane = 0; lane <= upsets.size(); lane++) lanes.put(marks[lane]);
    }
};

int main() {
    static Host host;
    host.run();
    host.results.close();
    return host.results.fail();
}
