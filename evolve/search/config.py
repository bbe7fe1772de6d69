"""The numbers that tune the search. Users do not set them; a benchmark passes another config to see what one earns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchConfig:
    # Parts that can be turned off.
    recombine: bool = True  # children add and drop ideas
    tune: bool = True  # children move knobs
    prune: bool = True  # ideas that the evidence does not support are dropped from the winner
    joint_tries: bool = True  # two starter ideas may share an execution, when executions are short
    seed_uses: int = 32  # executions of the search that share a seed
    seeds_remembered: int = 4  # a seed's uses are counted over this many times so many executions
    use_surrogate: bool = True  # without it, a child is picked at random, and the highest score wins

    # A child or a new idea? A child's *worth* is by how much executing it is expected to raise the best estimate.
    # A new idea's is by how much the latest ones did. A *typical effect* is the standard deviation of ideas' effects.
    child_before_idea: float = 6.0  # a child goes before a new idea if it has this many times that idea's worth
    child_before_waiting: float = 0.75  # and before waiting for a model's idea, if it has this many times
    waiting_share: float = 0.4  # of the executions so far, the most that children take while a model is writing
    sure_gain_weight: float = 0.25  # this share of a child's predicted gain counts too; the rest can wait
    first_idea_worth: float = 0.4  # before any idea has run, one is worth this share of a typical effect
    ideas_remembered: int = 30  # how many of the latest ideas count towards that worth
    ample_budget: float = 2.5  # with so many executions for each idea, none is ruled out untried
    # Starter ideas are tried in pairs while trying them singly would leave children less of the search than this.
    combining_share: float = 0.33
    breed_every: int = 3  # while new ideas are ready, at most one execution in so many goes to a child

    # Rival approaches, which `rivals.py` explains.
    stall: int = 6  # new ideas without progress, after which the leader or a line has stalled
    stall_waits: float = 2.5  # the leader gets this multiple of its usual wait for a gain, if that is longer
    longest_stall: int = 30  # the leader's longest wait, in ideas
    least_progress: float = 0.01  # of the gain so far: less is no progress, and neither is less than the noise
    rival_share: float = 0.4  # of the new ideas go to rivals while the leader is stalled,
    rising_share: float = 0.7  # and so many while a rival makes progress
    share_window: int = 10  # the latest ideas, over which those shares are counted
    rivals_in_a_row: int = 3  # executions of rivals' ideas, after which one of the leader's goes first
    tries_remembered: int = 240  # the latest ideas and calls, from which the lines are read
    noise_cap: float = 3.0  # the surrogate's noise is believed up to this multiple of what repeats show

    # The end of the search.
    endgame_share: float = 0.1  # this share of its executions goes to combining what it has,
    longest_endgame: int = 40  # up to so many
    last_executions: int = 2  # these wait for the result of every new idea, and combine the best
    fade_executions: int = 4  # optimism falls to 0 over these, since what a bold child teaches would come too late

    # Edits that crash, and executions that are lost.
    crash_chances: int = 3  # executions for an edit that has never run through
    retry_every: int = 16  # at most one execution in so many retries such an edit,
    retry_every_if_busy: int = 64  # or in so many while a new idea is ready
    retry_hosts: int = 8  # the best candidates that such a retry may be built on
    most_lost: int = 3  # lost executions after which a candidate is given up
    most_deaths: int = 5  # workers dead under one execution, after which its candidate is taken for the cause
    most_lost_in_stage: int = 2  # lost screenings after which a stage lets a candidate by

    # Repeats that show whether a score is exact, and whether the best candidate always runs.
    last_probe: int = 3  # there is no such repeat in this many last executions
    second_noise_probe: int = 30  # executions after which an exact score is tested again, at the latest
    suspect_risk: float = 0.12  # a chance of failing, beyond the baseline's, that casts doubt on the best candidate
    vetting_executions: int = 4  # executions without a failure that clear it
    replays: int = 3  # failed candidates that are run again although all their edits work in the best one
    fragile_rate: float = 0.1  # the rate of failures from which an edit is blamed for them
    proof_beside_flakiness: float = 6.0  # the log-likelihood that such blame needs where the scorer is flaky
    # The scorer is suspected when the candidates that failed with one message number this share of all scores.
    common_failure: float = 0.2
    most_fragile: int = 2  # edits that may explain the intermittent candidates before the scorer is blamed
    unlikely_failures: float = 0.01  # a candidate is blamed for failures that the scorer would cause less often
    least_flaky_rate: float = 0.2  # is assumed of a flaky scorer, so that every idea gets at least three executions
    controls: int = 10  # executions without a suspected idea that must run through to clear the scorer,
    controls_per_failure: int = 4  # and so many more for each of them that failed

    # The population: the candidates that the surrogate is fitted to. Its cap keeps the cost of a long run flat.
    population: int = 192
    elite: int = 64  # so many of them are the best, and the others are the latest
    elite_caution: float = 3.0  # standard errors by which a mean is marked down when the best are chosen
    recalled_edits: int = 12  # edits that no member carries, and that children may take up again
    rated_starters: int = 96  # waiting starter ideas that the surrogate may rule out
    parents: int = 16  # the best members, which are bred from
    specialists: int = 8  # further parents: the candidates that are the best on some of a scorer's examples
    caution: float = 0.3  # standard deviations by which an estimate is marked down for the ranking
    constraint_margin: float = 2.5  # standard deviations that a winner keeps clear of a noisy constraint's bound
    enough_repeats: int = 6  # from so many repeated executions on, they give the noise without the surrogate
    longest_refit_gap: int = 12  # results between two fits, at most
    fresh_fit_growth: float = 1.25  # when the results have grown by this factor, a fit starts from nothing

    # The offspring of one generation.
    crossovers: int = 16
    mutations: int = 16
    tunings: int = 20
    neighbours: int = 96  # children that add one idea to the best candidate, or drop one
    mate_tournament: int = 4  # the size of the tournament for a crossover's second parent
    blend_chance: float = 0.2  # that a crossover blends two knob values, and does not choose one
    own_knob_chance: float = 0.75  # that a tuning keeps to the ideas which its parent carries
    knob_stride: float = 1.6  # steps that a knob moves at most, since a far-off value may cost a timeout
    knob_etas: tuple[float, ...] = (0.5, 2.0, 2.0, 12.0)  # for DEAP's mutation, from bold moves to fine ones
    generations: int = 2  # further generations around the best child, before one is executed
    pooled_changes: int = 32  # good changes that one child may take from its siblings,
    pooled_changes_late: int = 2  # and the same once the population is full, since each costs a merge
    wild_generations: int = 8  # generations of distant children that must hold nothing new before the search ends
    failed_merges: int = 24  # after so many, only children that differ from their parent in one idea are tried
    most_repeats: int = 8  # executions of one candidate in the search

    # The acquisition. Optimism goes from 0, where only a child's expected score counts, to 1.
    optimism: float = 1.0
    optimism_with_ideas: float = 0.3  # while new ideas are ready or coming
    least_widening: float = 0.5  # multiplies the surrogate's doubt when there is no optimism
    widening: float = 2.0  # full optimism adds this to it, since the doubt is too low for an idea that lost once
    most_pending: int = 32  # the latest executions in flight, whose expected results are taken into account
    change_cost: float = 0.15  # in typical effects, for each change: near a good candidate, most changes do harm
    failure_cost: float = 0.3  # in typical effects, for a child that fails
    knob_step_changes: float = 1.5  # one step of a knob counts as so many changes

    # Pruning.
    rent: float = 0.008  # of the gain: what an idea must add for the search to keep it,
    rent_in_noise: float = 0.3  # or this share of the noise, if that is less
    prune_every: int = 20  # it may take one of the last executions for so many in the budget,
    most_prunings: int = 4  # up to so many
    pruned_loss: float = 0.07  # of the gain: what the ideas that it tries dropping may be expected to be worth
    accepted_loss: float = 0.028  # of the gain: what the winner may then be expected to lose against the best
    loss_in_noise: float = 1.5  # standard deviations of the noise, which neither of those losses may exceed
    visible_loss: float = 4.0  # standard deviations of the noise, beyond which an estimated loss is not luck
    surprise: float = 3.0  # standard errors by which a candidate's own scores must fall short to overrule the estimates
    idle_prior: float = 2.0  # made-up ideas that do nothing, which are weighed with the run's own

    # Confirmation.
    clear_gain: float = 2.3  # a design is large enough if the expected gain is this many times its interval's reach
    most_seeds: int = 30
    confirmation_share: float = 0.2  # of the budget, at most, unless the user sets a share
    # A long round is looked at after so many pairs, and ends there if the gain is clear or absent. Each look is another
    # chance for luck, so it must pass a stricter interval, which is then the one that is reported.
    looks: tuple[int, ...] = (5, 11)
    look_confidence: float = 0.98
    earlier_baselines: int = 2  # scores from the search that count too; with more, a drift could pass for a gain
    flaky_margin: float = 0.1  # is added to a flaky scorer's rate of failures, which is known only roughly
    flaky_every: int = 3  # with such a scorer, confirmation takes at most one execution in so many
    # Three held-out pairs give so wide an interval that a large gain may not show, so a larger budget buys more.
    held_out_pair_every: int = 24  # one for so many executions in the budget,
    held_out_pairs: int = 5  # up to so many

    # Credit and ablation.
    # With fewer results, effects are worked out for each new leader, and a real merge finds what an idea would replace.
    fresh_credits: int = 64
    # An effect's interval reaches this many times further from zero than toward it. The best ideas often owe their size
    # to another idea, and noise hides that from the surrogate.
    long_tail: float = 1.6
    near_the_top: float = 0.9  # an idea that was tested only below this share of the best gain gets a wider interval
    shapley_sets: int = 2000  # sets of ideas that the surrogate rates for the shares; beyond that, orders are sampled
    stale_credit_growth: float = 1.1  # when the results have grown by this factor, effects are worked out again
    # An exact score counts as a plain sum of effects if they leave less than this share of their variance unexplained.
    additive_residual: float = 0.05
    stranded_ideas: int = 4  # good ideas that no longer merge, and that a model is asked to write again
    ablation_seeds: int = 4  # the default for a noisy score
    most_ablation_seeds: int = 12  # to which retries may take that, where the scorer is flaky
    negligible_share: float = 0.1  # of the winner's gain: the most that a simpler candidate may seem to lose
