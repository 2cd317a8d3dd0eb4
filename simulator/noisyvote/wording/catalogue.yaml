# The wording of every `Message`, as a Jinja template for each code. The filters are listed in templates.py.
# A warning is one or more whole sentences. A reason, a cause and a remedy are clauses, which the caller sets in one.
# Results folders store codes and values, so to rename a stored one takes a step in the upgrade.

# Text that was worded elsewhere: by an earlier release, or by a hardware model that has no closed form
verbatim: "{{ text }}"

# Warnings about a scenario, which `check` and `run` both give

scenario.onset_after_mission: "{{ effect }} begins after the mission has ended, so it will never fire."
scenario.onset_after_trial: >-
  {{ effect }} begins after each trial has ended, so it will never fire; give `run.mission_s` to cover it.
scenario.plug_in_state_restarts: >-
  {{ effect }} keeps a state that starts afresh in each trial; only `words.times_s` gives the age.
scenario.recorded_device_does_not_age: >-
  A recorded device does not age: the mission acts on the scenario's faults, and not on this test's.
scenario.survive_ignored: "{{ policy }} gains do not plan for deaths; `survive` acts only under `kind: joint`."
scenario.survive_without_lmmse: >-
  The gains of `survive` are planned for lmmse, which is not among the combiners; others may not survive.
scenario.survive_with_best_links: >-
  With `survive`, links are chosen for equal gains and with all nodes alive; the gains then follow.
scenario.overloaded: Inferences arrive faster than a node computes, so its queue grows without end.
scenario.trials_outlast_mission: >-
  Trials are whole passes over the evaluation rows, and so cover {{ covered_s | spec(".3g") }} s of a mission of
  {{ mission_s | spec("g") }} s; evaluate on fewer rows.
scenario.noise_after_decoding: >-
  {{ channel }} adds its noise to the words that {{ digital }} has decoded, and causes no bit errors.
scenario.power_constraint_on_digital_link: >-
  `gains.constraint: power` weighs each gain by its word's mean square, but a digital link sends the same
  energy for any word; `gain` limits what it sends.

allocation.ignores_deaths: >-
  The allocation does not plan for {{ deaths }} of the nodes to die; `gains: {kind: joint, survive: {{ deaths }}}` does.
allocation.ignores_faults: >-
  The allocation does not allow for the faults ({{ faults | join(", ") }}); `gains.calibrate: true` plans for them.
allocation.measured_channel: >-
  The allocation knows {{ channel }} from a short pilot run at steady gains, and so does not allow for its rare
  errors, for ties between its links, or for any use that it makes of the time or of `words.fades`.
allocation.timed_channel: >-
  The allocation takes the losses of {{ channel }} as spread over the whole time, and its noise as always present.
allocation.bit_errors_in_floats: >-
  The allocation takes the errors of {{ channel }} one bit at a time, which is rough for floating-point words.
allocation.ignores_late_words: >-
  The allocation does not allow for words that miss the deadline in a queue or on a device.

# Notes on the data. They are handed on in reports, so they name columns, lines and classes, and quote no other cell.

data.credit: "Data: {{ credit }}."
data.synthetic: >-
  Each trial draws {{ rows | count }} rows of f = {{ formula }}, trains on labels with noise of variance
  {{ variance }}, and is scored against f itself.
data.target: The target is {{ column }}.
data.target_of_many_classes: The target is {{ column }}, with {{ classes }} classes.
data.target_of_two_classes: >-
  The target is {{ column }}: '{{ positive }}' is the positive class and '{{ negative }}' the negative.
data.kept_gaps: Kept {{ rows | count }} rows that lack a feature.
data.dropped_rows: >-
  Dropped {{ dropped | count }} of {{ rows | count }} rows for a missing value: the first on line {{ line }}, most often
  in {{ column }}.
data.empty_column_kept: There are no values in {{ column }}.
data.empty_column_ignored: Ignored {{ column }}, which has no values.
data.row_counter: The feature in {{ column }} only counts the rows; consider `drop`.
data.lookalikes: >-
  The cells on lines {{ lines | listed }} in {{ column }} look alike, and count as two
  {{ "classes" if is_target else "categories" }}.
data.absent_classes: >-
  No usable row is of class {{ labels | listed(6) }}. Nodes still send a word for each of {{ classes }} classes.
data.rare_classes: >-
  Of the {{ classes }} classes in {{ column }}, some have very few rows: see line {{ lines | listed(6) }}. Correct any
  that is misspelt, list a marker of a missing value under `missing`, or for a quantity say `task: regression`.

table.sheet: Read sheet {{ position }} of {{ sheets }}; `sheet` names another.
table.lines: line {{ first }}{% if others %} and {{ others | count }} more{% endif %}
table.skipped: >-
  Skipped {{ lines }} as {{ {"title": "a title or units", "comment": "a comment", "header": "a repeat of the header",
  "total": "a total or other summary of rows", "footer": "a footer"}[role] }}.
table.no_header: >-
  No header was found, so line {{ line }} is read as a row; say `header: true` if it names the columns, or
  `header: false` if it does not.
table.numeric_header: Took line {{ line }} as the header.
table.empty_columns: "Ignored empty columns, which indices do not count: {{ count }}."
table.unnamed_column_kept: The first column has no name, and is kept because it holds readings, not row numbers.
table.row_index: Ignored the unnamed first column as a row index, which column indices do not count.
table.short_rows: "Too few cells on {{ lines }}: the last columns count as missing there."

# Warnings about a model

model.may_have_seen_rows: >-
  The imported {{ model }} is not trained again, and may have been trained on the evaluation rows.
  If so, its errors here are too low; give as data only rows that it has not seen.
model.no_better_than_constant: >-
  The imported {{ source }} does {{ "no" if loss >= constant else "hardly" }} better than a constant on this
  table: its {{ metric }} is {{ loss | spec(".3g") }}, and a constant's {{ constant | spec(".3g") }}. Likely causes: the
  columns are in another order or unit, or were scaled or encoded for training; the target was transformed;
  or zeros were missing values in training, as in a sparse matrix (say `data.missing: [0]`).
model.categories_as_codes: >-
  The model does not record the categories of '{{ column }}', so its numbers are taken as their codes. If it
  was trained on a pandas category, they must be that column's `cat.codes`.
model.new_categories: >-
  The column '{{ column }}' has {{ count | count }} categories that the model was not trained on. They count as missing
  values, as in its library.
model.not_verified: >-
  The model was saved by scikit-learn {{ saved }}, and {{ installed }} is installed, so its trees could not be checked
  against its own `predict`.
model.stopped_early: >-
  Early stopping chose the first {{ best | count }} of {{ trees | count }} trees, and only those are used.
model.early_stopping_ignored: >-
  All {{ trees | count }} trees are used, as a Booster's `predict` uses them, though early stopping chose the
  first {{ best | count }}. For those alone, import `booster[: booster.best_iteration + 1]`.
model.recorded_outputs_wrong: >-
  Read as {{ nodes }} nodes of {{ classes }} words, the recorded outputs are wrong on {{ error | spec(".0%") }}
  of the rows. The columns must go node by node, each node's in the order of the sorted labels, and every
  class must occur in the target.

# Warnings about a run

run.nothing_finished: "{{ folder }} holds no finished trial; run the scenario again to resume"
run.unfinished: The run is unfinished, and the figures rest on the trials that are done; run it again to resume.
run.only_fit_judged: Only the requirements on FIT were judged, so the others are not met; `noisyvote run` judges them.
run.sites_only_in_fit: >-
  The error rates do not include faults of the listed sites. They are counted in FIT.{% if has_logic %} Upsets of
  the logic also count in a verdict on silent results.{% endif %}
run.exposure_closed: >-
  The exposure ended after {{ finished }} of its {{ planned }} trials. As its fluence or flux was given afterwards,
  nothing more is measured; leave that out to resume.
run.injection_unfinished: An injection is unfinished, so no FIT is given; run it again to resume.
run.doubtful_sampling: >-
  Importance sampling rests on too few samples or trials for {{ metrics | listed }}, so those
  intervals are widened to what plain sampling could show; run more.
run.unbounded_mse: For {{ combiner }}, {{ reason }}.
run.not_steady: >-
  The hardware can change with time, so the figures are for its first {{ duration_s | number }} s; `run.mission_s`
  covers more.
run.one_trial_of_lasting_faults: >-
  One trial cannot give an interval over trials, which faults that persist call for; run 20 or more.
run.one_trial_of_varying_design: >-
  One trial cannot give an interval over splits{% if trains_model %} and trainings{% endif %}, so the figures are for
  this trial's design, which is the one that `export` writes. To judge designs made in the same way, run 20 trials.
run.overflows: Some outputs overflowed the format; the report counts them.
run.non_finite_words: Some words were not finite, and were treated as lost; the report counts them.
run.wrong_leaves: "The memory's coding sends some rows to a wrong leaf; lengthen the stored word, with `inputs: rank`."
run.paced: The run was paced by the wall clock, so it is not repeatable; the report gives its lag.
run.precision_not_reached: The stated precision was not reached within run.max_trials.
run.unmet_part_of_mission: >-
  For a share of {{ share | number }} of the mission, the effects that are active form a set that no
  trial met. The upper limits allow for that; run more trials.
run.fewer_sites: >-
  The FIT leaves out what other designs count, so it cannot be set against theirs: {{ sites | join("; ") }}.
run.undrawable_label: >-
  The font of the figures' PDF files cannot draw {{ characters[:8] | join(" ") }} in the label '{{ label }}', and
  shows boxes there. Rename it, or use the SVG files, which take the reader's own fonts.
run.images_only_counted: The cost in bits is that of the memory images alone; run it again to count all.

effect.seen_only_by_injection: >-
  The {{ effect | source_name }} never fired in the trials, so only the FIT from bit injection shows its harm.
effect.never_fired: >-
  The {{ effect | source_name }} never {{ "turned bad" if has_acted else "fired" }}, so the values say nothing of that
  harm; {{ remedy }}.{% if probability is not none %} The upper limits allow for its chance of
  {{ probability | number }}.{% endif %}
effect.unmet_ages: >-
  The {{ effect | source_name }} may do harm at ages that no trial met, so the upper limits allow for it.
effect.seldom_fired: >-
  The {{ effect | source_name }} fired too seldom to show its worst harm, so the upper limits allow for it.

deaths.gains_for_worst_found: >-
  There are too many sets of deaths to try them all, so the gains survive only the worst found, and other
  deaths may do more harm.
deaths.crash_of_worst_found: >-
  The {{ effect | source_name }} takes only the worst found set of nodes, and another may do more harm: the
  sets are too many to try them all, or fail too seldom for a pilot run to tell them apart.

# Why a run to a stated precision ended. Each follows "The run".

precision.reached: reached a precision of ±{{ percent | spec("g") }}% after {{ trials | counted("trial") }}
precision.capped: >-
  stopped at the cap of {{ trials | counted("trial") }}, at a precision of ±{{ percent | significant(3) | spec("g") }}%
precision.unmeasured: stopped at the cap of {{ trials | counted("trial") }}, with too little seen to measure a precision

# Why a metric has no closed form, or no upper limit

theory.may_decline: the combiner may decline to answer
theory.few_effective_samples: importance sampling found too few effective samples
theory.fixed_point: the combiner runs in fixed point
theory.unknown_combiner: the combiner has no closed form
theory.varying_weights: its weights differ from one inference to the next
theory.nonlinear_with_many_classes: with many classes, only a linear combiner has one
theory.combiner_remembers: the combiner remembers earlier words
theory.nonlinear: the combiner is not linear
theory.many_loss_patterns: there are too many patterns of lost words
theory.link_function: the model's {{ link }} link follows the combiner
theory.not_gaussian: the noise is not Gaussian
theory.correlated_links: the links are correlated
theory.many_votes: there are too many nodes and rows to count the votes over

unbounded.deep_fades: >-
  equalising divides the noise by fades that come arbitrarily near 0, so the MSE is infinite; give the fading an
  `outage_db`
unbounded.deep_fades_may_pass: >-
  equalising divides the noise by fades that come arbitrarily near 0, and may reach the result, so the MSE has no
  upper limit; give the fading an `outage_db`
unbounded.log_link: >-
  the log link turns rare large errors of the score into huge ones, so the MSE has no upper limit;
  set a requirement on a percentile, such as abs_error_p99
unbounded.but_for_saturation: but for the combiner's saturation, {{ reason }}

# Why an estimate from importance sampling is doubtful

doubt.few_samples: it rests on {{ samples | spec(".0f") }} effective samples
doubt.few_trials: it rests on the design or the age of one or two trials

# Why a requirement is undecided, and what would decide it

undecided.no_occasion: the run gave this metric no occasion
undecided.not_simulated: it was not judged; use `noisyvote run`
undecided.overloaded: a node's queue grows without end; lower timing.rate_hz, or compute faster
undecided.queues_not_settled: >-
  the trials end before their queues have settled; run {{ inferences | spec(".2g") }} inferences in each
undecided.faults_never_found: the guard never found some lasting faults, and those have no delay to count
undecided.training_rows: "the model was trained on the evaluation rows; evaluate on held-out rows, or say `over: rows`"
undecided.at_the_limit: the value is at the limit, so no amount of running would decide it
undecided.few_rows: >-
  the run amounts to {{ rows | rough_count(3) }} independent rows, and more rows would decide it:
  {% if needed %}about {{ needed | rough_count }}{% else %}far more{% endif %} rows{% if needs_trials %}, and more
  trials{% if alternative %}, or {{ alternative }}{% endif %}{% endif %}.
  If these rows are all that there are, say `over: rows`
undecided.doubtful_sampling: importance sampling's estimate is doubtful, as {{ doubt }}; more trials may decide it
undecided.theory_contradicts: >-
  the closed form is on the other side of the limit; it takes far more trials{% if alternative %}, or
  {{ alternative }}{% endif %}
undecided.no_interval: "more trials would give it an interval: at least {{ trials | rough_count }}"
undecided.unmet_ages: >-
  importance sampling does not weight the age, and up to {{ share | spec(".2g") }} of the mission may hold harm
  that no trial met; run more trials, or judge the worst stretch in a run of its own
undecided.rare_state: >-
  {{ state }} {{ "never" if never_fired else "seldom" }} fired, so its harm is unknown; it takes far more
  trials{% if alternative %}, or {{ alternative }}{% endif %}
undecided.few_trials: >-
  more trials would decide it: about {{ trials | rough_count }} in all{% if alternative %}, or
  {{ alternative }}{% endif %}
undecided.logic_never_repaired: >-
  upsets of the logic stay for ever; give `run.mission_s`, or the site's `reconfigure_every_s`
undecided.logic_share: upsets of the logic may spoil a share of {{ share | spec(".2g") }}; reconfigure it sooner
undecided.dead_board: device '{{ device }}' did not come back in trial {{ trial }}, which is not scored
undecided.logic_unfinished: the injection into the logic has not finished; run it again to resume
undecided.memory_unfinished: the bit injection has not finished; run it again to resume
undecided.memory_lower_limit: the lower limit counts only the harm that was seen; more rows would raise it
undecided.sites_lower_limit: >-
  the lower limit counts only the harm that was seen; more rows or injections would raise it
undecided.memory_training_rows: >-
  the model was trained on the evaluation rows, so the upper limit counts every bit that is not shown to be masked;
  evaluate on held-out rows, or say `over: rows`
undecided.memory_of_earlier_release: >-
  an earlier release stored it, without allowing for new rows, so every upset counts; run it again
undecided.memory_no_remedy: "{{ cause }}; more rows or a stronger protection may decide it"
undecided.memory_remedies: >-
  {{ cause }}; {{ remedies | join(", or ") }} would decide it{% if passes_on_rows %}. If these rows are all that
  there are, say `over: rows`{% endif %}
undecided.logic_value_past_limit: the value is past the limit, and more `injections` may show that it fails
undecided.logic_few_injections: "{{ injections | count }} upsets are too few a sample; raise `injections`"
undecided.logic_remedies: >-
  {{ cause }}; {{ remedies | join(", or ") or "no period of reconfiguration" }} would decide
  it{% if may_pass_on_rows %}. If these rows are all that there are, say `over: rows`{% if all_rows %}, with
  `rows: {{ all_rows }}`{% endif %}{% endif %}{% if also %}. Also, {{ also }}{% endif %}
undecided.by_site: >-
  {% if memory %}in the model's memory, {{ memory }}{% endif %}{% if memory and logic %}. Besides,
  {% endif %}{% if logic %}in the logic, {{ logic }}{% endif %}

cause.memory_pile_up: upsets can pile up in memory, and the upper limit takes those that meet to do harm
cause.lasting_link_state: >-
  a random state of the links outlasts the injection, so the upper limit is near every bit that is not shown to be
  masked
cause.few_noise_draws: the links' noise was drawn only so often
cause.upsets_in_one_word: the upper limit takes upsets that meet in a word to do harm whenever it is read
cause.few_rows_for_memory: >-
  {{ rows | count }} rows are too few to show the bits that harm only rare rows{% if is_saturated %}, so the upper
  limit has come to every bit that is not shown to be masked{% endif %}
cause.logic_pile_up: upsets pile up in it, and the upper limit takes those that meet to do harm
cause.sample_of_rows: each upset was tried on only {{ rows | count }} of the {{ evaluation_rows | count }} rows
cause.upset_outlasts_noise: >-
  an upset outlasts the draws of the links' noise, so every one that changed a sum may do harm
cause.few_rows_for_logic: >-
  an upset stays for far more inferences than the {{ rows | count }} rows tried, and may harm a rarer row

remedy.importance_sampling: "importance sampling (`run.sampling: importance`)"
remedy.more_rows: about {{ rows | significant(2) | spec(",.0f") }} rows
remedy.scrub: a scrub every {{ period_s | spec("g") }} s
remedy.mission: a stated `run.mission_s`
remedy.protection: protection {{ protection }}
remedy.reconfigure: reconfiguring every {{ period_s | spec("g") }} s
remedy.all_rows: "`rows: {{ rows }}`"
remedy.more_exponent_bits: give the format more exponent bits
remedy.fewer_fraction_bits: give the format fewer fraction bits
remedy.wider_format: run and export with --set format.bits={{ bits }} --set format.fraction_bits={{ fraction_bits }}
remedy.accelerate: give it an `acceleration`, or use `noisyvote inject`
remedy.run_longer: "run longer{% if can_be_weighted %}, or use `run.sampling: importance`{% endif %}"

# Warnings about failure rates

fit.not_judged: "Requirements are not judged on the interval of this FIT: {{ reason }}."
fit.never_scrubbed: >-
  Memory is never scrubbed, so upsets pile up without end: FIT is one over the mean time to failure, and
  its upper limit counts every upset that the code lets through. Give `run.mission_s` or a scrub period.
fit.pile_up: Upsets pile up in memory. FIT's value counts each by itself; its upper limit covers those that meet.
fit.few_rows: >-
  The rows are too few for the time that an upset stays, so silent FIT's upper limit has come to every bit that is
  not shown to be masked, and its value will grow with more rows. A shorter scrub period would tighten it.
fit.training_rows: FIT was measured on the model's own training rows, and is likely to be higher on new ones.
fit.first_model: >-
  FIT is for the first trial's model. One that is trained again has its own; import the one to be shipped.
fit.other_faults_off: >-
  FIT is measured with the other faults off. While one acts, an upset may do harm that is else masked.
fit.links_change: FIT is measured on the links as they are in the first trial, and misses their changes with time.

logic.few_rows: >-
  An upset of a LUT stays {{ "until the FPGA is reconfigured" if is_reconfigured else "for good" }}, and meets far more
  rows than the {{ rows | count }} that were tried. So the logic's silent FIT counts the upsets seen to do harm, and is
  likely too low for new rows; its upper limit counts every bit that is not shown to be masked.
logic.several_loads: >-
  The images do not go into one Verilog node together, so they ran in {{ loads | count }} loads. Its logic is
  counted once; each further FPGA adds about as much.

# Warnings about a recorded device

beam.no_read_back: >-
  No read-back of device '{{ device }}' succeeded, so its upsets were not measured; read it back more often.
beam.no_strike: No strike on device '{{ device }}' was seen, so its rate has only an upper limit; expose it for longer.
beam.unseen_widths: >-
  No strike on device '{{ device }}' flipped {{ widths | join(" or ") }} bits, though up to
  {{ (100 * share) | spec(".2g") }}% may. Such strikes get past parity or SECDED, so judge those by the entry at the
  upper limits.
beam.merged_strikes: >-
  Strikes on device '{{ device }}' met between read-backs, so its rate is about {{ share | spec(".0%") }} too low and
  its multi-bit shares are too high; read it back more often, or lower the flux.
beam.scattered_bits: >-
  In {{ words | count }} words of device '{{ device }}', bits that are not neighbours flipped together, where chance
  gives {{ by_chance | spec(".2g") }}. They count as separate strikes, so the `upset` entry flatters parity and SECDED.
beam.burst: >-
  One read-back of device '{{ device }}' found {{ strikes | count }} strikes, more than a steady rate explains. The beam
  was uneven, or one event hit many words, and then the Poisson interval is too narrow.
beam.stuck_bits: >-
  Rewriting did not restore some bits of device '{{ device }}' ({{ bits | count }} found); they are no part of its rate.
beam.log_missing: >-
  An earlier release kept no log of the trial in which device '{{ device }}' broke off, so the fluence cannot be
  shared out and there is no cross-section; give flux_per_cm2_s in its place.
beam.exposure_unfinished: >-
  The fluence on device '{{ device }}' was given for all the trials, so there is no cross-section until they are
  done; to end the exposure here, give the fluence that it has received.
beam.exposure_broke_off: >-
  The exposure of device '{{ device }}' broke off. Its fluence is taken to have arrived in the
  {{ recorded_s | spec(".3g") }} s that were recorded, and none of it while no run was recording.

# Warnings about an export

export.simulated_in_floating_point: >-
  The scenario simulates {{ combiner }} in floating point, and the export has it in fixed point.
  On {{ rows | counted("evaluation row") }}, without faults or noise, {{ difference }}. To sign off what is built, run
  and export with --set {{ override }}.
export.decisions_differ: "{{ rows | count }} are decided otherwise"
export.predictions_differ: the predictions differ by at most {{ most | number }}
export.one_of_many_trials: >-
  Each trial has its own {{ "model" if trains_model else "fitted ranges and weights" }}, and the report's figures are
  means over the trials. This is trial {{ trial }}. To judge the very one that is built, run and export with
  --set run.trials=1.
export.fitted_to_pilot: >-
  The design is fitted to a pilot run, whose length follows the {{ inferences | count }} inferences of a
  trial. The hash does not cover that: export with the `run` section that was signed off.
export.float32_features: >-
  The exported code takes features as float32, which changes a node's sum on {{ changed | count }} of
  {{ rows | counted("evaluation row") }}. Round the table to float32, or take a large offset out of its features, and
  run it again.
export.may_overflow: >-
  The words of {{ nodes | counted("node") }} may overflow on new rows, and nothing flags that. The sums
  can lie between {{ lowest | number }} and {{ highest | number }}, which the format does not
  span; {{ overflowing | count }} of {{ rows | counted("evaluation row") }} overflow. To rule it out, {{ remedy }}.
export.no_verilog: The export has no Verilog for the iCE40, as {{ family }} cannot be written as Verilog.
export.too_many_bits: >-
  The nodes do not fit one iCE40 HX8K together: their images take {{ bits | count }} bits of block RAM, and it has
  {{ available | count }}. Share them among chips with make ice40-nodes, or sign off a smaller design.
export.too_many_blocks: >-
  The nodes may not fit one iCE40 HX8K together: they take about {{ blocks | count }} whole block RAMs, and it has
  {{ available }}. Try make ice40 before you sign this design off for one chip.
export.scrub_too_slow: >-
  On one FPGA a scrub of all nodes takes {{ scrub_s | duration }}, so the period of {{ period_s | duration }} cannot be
  built. Raise the clock, put fewer nodes on a chip, or sign off a longer period.
export.rtl_is_slower: >-
  The report times the walks alone, and the RTL takes longer, as it also encodes the words{% if combines %} and
  combines them{% endif %}. Hold the clocks that make check-rtl prints against your limit on time.
export.other_logic_injected: >-
  The report's FIT for the logic is that of one loadable node, and not of this RTL, which has
  {{ nodes | counted("walker") }}{% if combines %} and a combiner{% endif %} and no host interface.
  Its own logic has not been injected: allow for the difference with a declared site.
