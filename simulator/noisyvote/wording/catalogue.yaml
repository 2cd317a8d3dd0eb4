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

scenario.analog_link_priced_by_bit: >-
  `energy.link_j_per_bit` prices the analog links by the bit, and so their energy does not follow the power that is
  sent; give `energy.symbol_s`.

allocation.power_on_means: >-
  Most of the power goes on the words' means, which the receiver knows already. `gains.centre: true` would give the
  same result with about {{ saved_db }} dB less.
allocation.shared_estimate: >-
  The planner takes the bits of a word to err independently, though they share the error in the estimate of
  {{ channel }}. The run does not.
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
data.outside_ranges: >-
  Of the {{ rows | count }} rows that may be evaluated, {{ outside | count }} lie outside `data.ranges`. The design
  refuses such a row, which counts as unanswered.
data.dropped_rows: >-
  Dropped {{ dropped | count }} of {{ rows | count }} rows for a missing value: the first on line {{ line }}, most often
  in {{ column }}.
data.empty_column_kept: There are no values in {{ column }}.
data.empty_column_ignored: Ignored {{ column }}, which has no values.
data.row_counter: The feature in {{ column }} only counts the rows; consider `drop`.
data.lookalikes: >-
  The cells on lines {{ lines | listed }} in {{ column }} look alike, and count as two
  {{ "classes" if is_target else "categories" }}.
data.of_test_file: "In the test file: {{ note }}"
data.extra_columns: Ignored {{ columns | listed(6) }}, which the training rows lack.
data.new_categories: The training rows lack {{ count | count }} of the categories in {{ column }}.
data.shared_rows: >-
  The test file has {{ rows | counted("row") }} that repeat a training row{% if are_subjects %} or are of a subject that
  has one{% endif %}. Verdicts do not count those as new.
data.copies: "{{ copies | count }} are copies or near copies of others"
data.stretches: >-
  they follow one another, as {{ column or "the target" }} shows, in about {{ stretches | rough_count }} stretches
data.dependent_rows: >-
  The rows are not independent: {{ findings | join(", and ") }}. So {% if is_split %}such rows stay on one side of the
  split, and {% endif %}all count as {{ count | rough_count }} independent ones. If a column names their subjects, give it
  as `data.group`; if they are independent draws after all, say `data.independent: true`.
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
model.new_encoded_categories: >-
  The column '{{ column }}' has {{ count | count }} categories that the model was not trained on. They get the values
  that its encoder has for unknown categories.
model.placed_categories: >-
  The LightGBM model does not record which columns its lists of categories belong to. From the table, the run
  takes them for those of {{ columns | join(", ") }}. If other columns were the pandas categories in training, give the
  table as a data frame or a Parquet file with those types.
model.absent_categories: >-
  The CatBoost model splits on {{ count | count }} categories of '{{ column }}' that the table lacks. The fitted object
  does not know their names, so check that the table spells its categories as the training rows did.
model.catboost_in_onnx: >-
  CatBoost's ONNX graph leaves out {% if threshold == 0.5 %}the exponential that its {{ loss }} loss ends with{% else
  %}its probability threshold of {{ threshold }}{% endif %}. It is applied here, as in CatBoost's own `predict`, so an
  ONNX runtime gives other answers for this file.
model.onnx_runtime_differs: >-
  ONNX Runtime may give this two-class model labels that contradict its trees' scores. Here the class with the higher
  score is decided, as the specification says and the model's own library does.
model.lost_gap_ways: >-
  The table has missing values, and this ONNX file sends them right at every split. skl2onnx leaves out the ways that a
  forest has learnt for them, so the original model may answer otherwise. To run that, import it as a .skops file.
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
  this trial's design. For the mean of designs made in the same way, run 20 trials.
run.overflows: Some outputs overflowed the format; the report counts them.
run.non_finite_words: Some words were not finite, and were treated as lost; the report counts them.
run.wrong_leaves: >-
  The memory's coding sends some rows to a wrong leaf; lengthen the stored word, with `inputs: rank`. Features are taken
  as float32, so also take any large offset out of them.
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
theory.rounding: its weights are so large that they magnify the rounding of the words to 32 bits
theory.fixed_point: the combiner's rounding or saturation in fixed point could move it by over 1%
theory.all_refused: every evaluation row is outside the ranges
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
doubt.few_draws: it rests on {{ draws | count }} independent draws of the faults
doubt.unranked_rows: the rows have no known margins, and a hard one may have had only {{ draws | spec(".0f") }} draws
doubt.few_trials: it rests on the design or the age of one or two trials

# How a source of uncertainty is covered, or why it is not

basis.not_assessed: nothing in the run covers it
basis.sampling: >-
  {{ inferences | counted("inference") }} in {{ trials | counted("trial") }} were simulated{% if doubt %}, and importance
  sampling's estimate is doubtful, as {{ doubt }}{% endif %}
basis.not_needed: the limit follows from the reach of the faults and channels, whatever the trials met
basis.rows: >-
  the run amounts to {{ rows | rough_count(3) }} independent row{{ "s" if rows >= 1.5 }} from the source of the new
  ones{% if is_mean %}, and no new row is taken to err far more than the worst of them{% endif %}
basis.assuming: "{{ basis }}, assuming that {{ assumptions | join('; and that ') }}"
assumption.independent_rows: the rows are independent, as `data.independent` says
assumption.not_searched: no rows repeat or follow one another, which the release that ran it did not check
assumption.ranges: the ranges were not read off the evaluation rows
assumption.no_gaps: no new row lacks a feature, as the rows that did were dropped
assumption.unlabelled_rows: the rows that lack a target or a subject are like the others
assumption.read_rightly: the table was meant as the notes say that it was read
assumption.unseen_rows: the imported model was not trained on the evaluation rows
basis.dropped_rows: "{{ share | number }} of the rows lack a feature and were dropped, and the design answers none like them"
basis.learnt_rows: "{{ share | number }} of the test rows repeat a training row, and all harm is taken to be on the others"
remedy.gaps: "say `data.gaps: keep`, or `data.gaps: drop` if the design never meets such rows"
remedy.new_rows: take those rows out of the test file
basis.these_rows: the evaluation rows are taken to be all that there are
basis.any_row: the figure is the same on any row
basis.frozen: the figure depends on nothing that a trial trains anew
basis.one_training: the verdict is for this one trained design
basis.trainings: the verdict is for the mean over trainings, of which {{ trainings | count }} were measured
basis.cannot_move: it cannot make this figure worse
basis.closed_form: the closed form gives its harm exactly
basis.theory: the interval holds the closed form, which is {{ theory | number }}
basis.always_met: >-
  {% if is_weighted %}importance sampling draws it as often as its harm needs{% else %}it acts throughout every
  trial{% endif %}
basis.state: forms of it that no trial met may take up {{ unseen | number }} of the time, at their worst harm
basis.never_fired: it never fired, so its chance of {{ chance | number }} counts at its worst harm
basis.deep_fades: >-
  those that no trial met count as if they lay at `outage_db`, so a higher level narrows this
basis.extremes: at any age it does no more harm than at its two extremes together, at which each trial was run again
basis.by_chance: its chance of {{ chance | number }} counts at its worst harm
basis.within_reach: >-
  it strikes at most {{ chance | number }} of the inferences, and all effects at their worst take the figure no further
  than {{ ceiling | number }}
basis.unknown_reach: it states no reach, and fired too seldom for the trials to show its harm
basis.capture: the capture is a sample of the link, and amounts to {{ observations | rough_count(3) }} inferences
basis.site: no trial simulates its faults, which may spoil {{ share | number }} of the results
basis.site_never_repaired: its faults are never repaired, and so build up without end, or are not yet injected
basis.unlimited_words: its faults can change a word by any amount
basis.steady: all that can move this figure is in a steady state
basis.any_age: the reach holds at any age
basis.mission: the verdict is for the mean over a mission of {{ mission_s | duration }}
basis.overrun: >-
  each trial makes whole passes over the rows, and so runs {{ (100 * share) | number }}% longer than its part of the mission
basis.test: the verdict is for the conditions of this test, which lasted {{ duration_s | duration }} a trial
basis.never_settles: the {{ effect | source_name }} changes with time, and the trials show only its start
basis.cheapest: it is one of {{ designs | count }} designs, of which some may pass by chance
basis.deaths_without_effect: no death changes this metric
basis.one_death_set: there is only one set of nodes to take
basis.death_sets_run: each of the {{ sets | count }} sets of nodes was run and judged
basis.death_sets_ranked: >-
  the closed form ranked all {{ sets | count }} sets of nodes on the evaluation rows, and the leading ones were judged
basis.many_death_sets: >-
  the {{ sets | rough_count(3) }} sets of nodes are too many to run, and no closed form ranked them for this figure
basis.death_sets_not_run: an earlier release stored it, with only the nodes that were worst for the first combiner
basis.other_death_set: another set of nodes, which was measured as less harmful, has a wider interval

basis.fit.sampling: FIT comes from injection and not from the trials, and each site's margin covers its own sample
basis.fit.rows: new rows come from the same source, and each site's margin covers the harm that these did not show
basis.fit.declared: its figures are taken as they are declared
basis.fit.condition: it was in place while the other faults were injected
basis.fit.recorded: what befell the device in its test is measured apart, and the FIT is for the scenario's own rates
basis.fit.no_rate: it has no rate and is not simply present, or an earlier release left it out of the injection
basis.fit.unsteady: it changes with time, or follows a device, in a way that no injection shows
basis.fit.shares_memory: its upsets are counted with those of the {{ source | source_name }}
basis.fit.training_rows: >-
  the model was trained on the evaluation rows, so every fault that is not shown to be masked counts
basis.fit.earlier_release: >-
  an earlier release stored it, without allowing for new rows, so every upset counts until you run it again
basis.fit.memory: >-
  every bit was flipped on {{ rows | count }} rows, and the margin covers the bits that harm only rarer rows{% if
  is_saturated %}, which has come to every bit that is not shown to be masked{% endif %}
basis.fit.memory_on_rows: >-
  every bit was flipped on all {{ rows | count }} rows, and the margin covers {% if is_noisy %}the links' noise, which
  was drawn only so often, and {% endif %}upsets that meet in a word
basis.fit.memory_sampled: >-
  every bit of a sample of the words was flipped on {{ rows | count }} rows, and the margin covers the other words{% if
  for_new_rows %} and the bits that harm only rarer rows{% endif %}
basis.fit.memory_pile_up: >-
  upsets can pile up in memory or meet other faults, and the margin takes those that meet to do harm
basis.fit.lasting_link_state: >-
  a random state of the links outlasts the injection, so the margin is near every bit that is not shown to be masked
basis.fit.logic: >-
  {% if is_guarded %}its netlist's structure shows that no single upset within a copy is silent. {% endif %}{{ injections |
  count }} upsets were each tried on {{ rows | count }} of the {{ evaluation_rows | count }} rows, and the margin {% if
  is_disturbed %}counts every other bit, as links and stuck nodes are no part of the netlist{% else %}covers that sample{%
  if for_new_rows %}, and any rarer row that an upset meets while it stays{% endif %}{% endif %}
basis.fit.logic_pile_up: upsets pile up in it or meet other faults, and the margin takes those that meet to do harm
basis.fit.noticed: the crashes that are noticed follow from its rate and its `diagnostic_coverage`
basis.fit.node_fault: >-
  each {{ "crash" if is_crash else "flip" }} was injected on {{ rows | count }} rows, and the margin covers {% if
  is_set_by_overlaps %}those that meet others{% elif for_new_rows %}those that harm only rarer rows{% elif is_noisy
  %}the links' noise, which was drawn only so often{% else %}those that meet others{% endif %}
basis.fit.mission: >-
  the verdict is for the mean over a mission of {{ mission_s | duration }}{% if stretches > 1 %}, in whose
  {{ stretches | count }} stretches the faults were injected; one that lasts may do harm in each{% endif %}
basis.fit.never_settles: >-
  {% if unrepaired %}nothing repairs the faults of {{ unrepaired | listed }}, so they pile up without end{% else %}a
  fault or a channel begins or ends, so the rate changes with time{% endif %}
basis.fit.death_sets: the faults were injected with each of the {{ sets | count }} sets of nodes that can be taken
basis.fit.one_death_set: the faults were injected with only one of the {{ sets | count }} sets of nodes that can be taken
basis.fit.first_training: >-
  only the first training was injected into '{{ site }}', so every upset there that is not shown to be masked counts

bug.ceiling_exceeded: >-
  {{ metric }} was measured as {{ measured }}, and the stated reach of the faults and channels allows only
  {{ ceiling }}. Some kind misstates its reach; please report this, with the scenario

# Why a requirement is undecided, and what would decide it

undecided.no_occasion: the run gave this metric no occasion
undecided.not_simulated: it was not judged; use `noisyvote run`
undecided.overloaded: a node's queue grows without end; lower timing.rate_hz, or compute faster
undecided.queues_not_settled: >-
  the trials end before their queues have settled; run {{ inferences | spec(".2g") }} inferences in each
undecided.faults_never_found: the guard never found some lasting faults, and those have no delay to count
undecided.training_rows: "the model was trained on the evaluation rows; evaluate on held-out rows, or say `over: rows`"
undecided.at_the_limit: the value is at the limit, so no amount of running would decide it
undecided.because: "{{ source | source_name }}: {{ basis }}{% if remedy %}; {{ remedy }}{% endif %}"
undecided.all_of: "{{ reasons | join('. Besides, ') }}"
undecided.dead_board: device '{{ device }}' did not come back in trial {{ trial }}, which is not scored
undecided.injection_unfinished: an injection has not finished; run it again to resume

remedy.trials: "more trials would decide it: {{ trials | count }} in all"
remedy.simulate: >-
  {% if is_weighted %}importance sampling (`run.sampling: importance`){% elif trials %}more trials{% else %}longer
  trials{% endif %} would decide it{% if trials or inferences %}: {% endif %}{% if trials %}{{ trials | count }} trials in
  all{% endif %}{% if trials and inferences %}, with {% endif %}{% if inferences %}{{ inferences | count }} inferences in
  each{% endif %}
remedy.none_within_limits: no run within the limit on trials would decide it
remedy.rows: >-
  more rows would decide it: {% if needed %}about {{ needed | rough_count }}{% else %}far more{% endif %} rows{% if
  needs_trials %}, and {{ trials | count if trials else "more" }} trials{% endif %}{% if are_dependent %}. Rows that belong
  together count as one, so bring more subjects or separate logs, or see `data.group` and `data.independent`{% endif %}. If
  these rows are all that there are, say `over: rows`
remedy.give_mission: state the length of service in `run.mission_s`
remedy.whole_passes: >-
  a mission of whole passes avoids that, such as `run.mission_s: {{ mission_s | spec(".12g") }}`, and so may fewer evaluation rows
remedy.longer_capture: a longer capture would narrow that
remedy.format: give the words a `format`
remedy.site: a lower rate, a shorter mission or an earlier repair would narrow that
remedy.fewer_designs: about {{ factor | number }} times the rows would decide it, and so may a sweep of fewer designs
remedy.more_rows: about {{ rows | significant(2) | spec(",.0f") }} rows
remedy.scrub: a scrub every {{ period_s | spec("g") }} s
remedy.all_death_sets: "`--set run.max_death_sets={{ sets }}` runs them all"
remedy.fewer_death_sets: lower the crash's `worst`, or give it fewer `nodes` to choose from
remedy.longer_trials: longer trials would narrow that, as each chooses its own set
remedy.run_again: run it again
remedy.protection: protection {{ protection }}
remedy.reconfigure: reconfiguring every {{ period_s | spec("g") }} s
remedy.all_rows: "`rows: {{ rows }}`"
remedy.effort: "`run.injection_effort: {{ effort | spec('g') }}`"
remedy.injections: "`injections: {{ injections }}`"
remedy.coverage: a `diagnostic_coverage` of {{ coverage | spec("g") }}
remedy.both: "{{ first }} with {{ second }}"
remedy.any_of: >-
  {% if changes %}{{ changes | join(", or ") }} would decide it{% if on_rows %}. If{% endif %}{% else %}if{% endif %}{%
  if on_rows %} these rows are all that there are, say `over: rows`{% endif %}
remedy.on_rows_with: "if these rows are all that there are, `over: rows` with {{ change }} would decide it"
remedy.more_evidence: the lower limit counts only the harm that was seen, and more rows or injections would raise it
remedy.held_out_rows: "evaluate on held-out rows, or say `over: rows`"
remedy.trainings: "{{ trainings | count }} trainings would decide it, which `run.trials: {{ trials }}` gives"
remedy.one_design: "judge the one design that is built, with `run.freeze: 0`"
remedy.declare: judge FIT without it, and give its own failure rate as a `declared` site
remedy.steady: judge FIT with a steady link in its place, as bad as it gets
remedy.repair_sooner: an earlier scrub or repair would narrow that
remedy.accelerate: give it an `acceleration`, or use `noisyvote inject`
remedy.run_longer: "run longer{% if can_be_weighted %}, or use `run.sampling: importance`{% endif %}"

# Warnings about failure rates

fit.not_covered: "The FIT does not cover the {{ source | source_name }}: {{ basis }}."
fit.training_rows: FIT was measured on the model's own training rows, and is likely to be higher on new ones.
fit.first_design: >-
  FIT is for the first trial's design, and one that is trained again has its own. A requirement on FIT is judged on
  several.

logic.loadable_node: >-
  An earlier release injected the loadable Verilog node, and not the exported circuit. Run it again for that one's FIT.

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
beam.tall_strike: >-
  One event on device '{{ device }}' flipped the same bits of {{ words | count }} consecutive words. The `upset` entry
  counts it as a strike on {{ most }}, which is the most that it can have; declare such events as a site.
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

# Why a circuit cannot be built

circuit.too_many_blocks: >-
  The circuit takes {{ blocks }} block RAMs, and an HX8K has {{ available }}. Use a smaller model, fewer bits or fewer
  copies{% if can_spread %}, or share the nodes among chips with `processor.nodes_per_chip`{% endif %}.
circuit.too_many_cells: >-
  The circuit takes about {{ cells | count }} logic cells, and an HX8K has {{ available | count }}. Use fewer nodes, bits
  or copies.
circuit.scrub_too_slow: >-
  One scrub takes the circuit {{ scrub_s | duration }}, which is longer than the period of {{ period_s | duration }}.
  Raise `memory.scrub_every_s` or the clock.
circuit.too_slow: >-
  An inference takes the circuit {{ clocks | count }} clocks, or {{ needed_s | duration }} at {{ clock_hz | count }} Hz,
  which the scenario's `timing` does not allow for. Have it timed with `preset: ice40_hx8k`.
undecided.cannot_be_built: "it cannot be built. {{ (obstacles | join(' '))[:-1] }}"

# Assumptions of use: what a pass needs of whoever builds the design into a system

use.scrub: >-
  The memories are scrubbed every {{ period_s | duration }} by calls of `noisyvote_scrub()`{% if
  has_verilog | default(true) %}, or by the Verilog from its flash{% endif %}.
use.reconfigure: >-
  The FPGA is reconfigured {% if period_s %}every {{ period_s | duration }}, and {% endif %}whenever it {% if is_hardened
  %}raises `failed` or {% endif %}keeps `ready` or `done` waiting past its time-out.
use.rate: It makes at most {{ rate_hz | spec(",.10g") }} inference{{ "s" if rate_hz != 1 }} a second.
use.mission: Its service ends after {{ mission_s | duration }}.
use.clock: >-
  Its clock is {{ (clock_hz / 1e6) | spec(".6g") }} MHz{% if is_in_verilog %}, which place and route must confirm{% endif %}.
use.chips: >-
  {% if nodes_per_chip %}Each chip holds at most {{ nodes_per_chip | counted("node") }}{% else %}All of it is on one
  chip{% endif %}.
use.deadline: The combiner stops waiting for words after {{ deadline_s | duration }}.
use.ranges: >-
  Inputs keep to their ranges, and any other row is refused: {% for name, low, high in ranges[:4] %}{{ name }} from {{
  low | spec(".7g") }} to {{ high | spec(".7g") }}{{ "; " if not loop.last }}{% endfor %}{% if ranges | length > 4 %}; and
  {{ ranges | length - 4 }} more in `data.ranges`{% endif %}.
use.not_struck: Upsets of {{ what }} are not covered. Count that memory as a site of its own.
use.flags: >-
  The system acts on every flag: any status but 0 in C{% if has_verilog | default(true) %}, and `degraded`,
  `scrub_failed` or no `answered` in Verilog{% endif %}. Such results count as detected, and not as silent.
use.watchdog: The system notices {{ (100 * share) | spec(".6g") }}% of the crashes '{{ label }}'.
use.declared: The declared figures of {{ labels | listed(6) }} hold, with their diagnostics in place.
use.unseen_rows: The imported model was not trained on the evaluation rows.
use.links: The links have the gains and codes that were simulated.
use.in_step: The nodes send in step and in phase, and each sets its gain by its own path loss and any fade.
use.new_weights: >-
  Under {{ labels | listed(6) }}, the receiver knows which words are missing and how any link fades, and solves for new
  weights whenever that changes.
