# A lightning class for an action RPG: hits arc, arcs crit, and crits cast again.
vocabulary:
  triggers: [cast, hit, crit, arc, kill]
  states: [shocked, frozen]
  ambient: [cast]

modifiers:
  forking: {layer: additive, target: emit.arc}
  precision: {layer: additive, target: emit.crit}
  overload: {layer: multiplicative, target: emit.hit@chain_lightning}
  hair_trigger: {layer: multiplicative, target: need.cast_on_crit}
  recoil: {layer: additive, target: emit.arc}
  lightning: {layer: additive}
  cold: {layer: additive}

themes:
  tempo: [forking, precision, hair_trigger]
  elemental: [overload, lightning, cold]

skills:
  bolt:
    stacking: exclusive
    cooldown: 2
    charge_cost: 1
    tags: [class_skill]
    triggers: [cast]
    effects: [{emit: hit}, {apply: shocked}]
  conduction:
    stacking: exclusive
    passive: true
    tags: [class_skill]
    triggers: [hit]
    condition: shocked
    effects: [{emit: arc, amount: 0.25}]
  chain_lightning:
    stacking: exclusive
    cooldown: 1
    charge_cost: 1
    tags: [class_skill]
    triggers: [arc]
    effects: [{emit: hit, amount: 1.5}, {emit: kill, amount: 0.1}]
  keen_eye:
    stacking: additive
    passive: true
    triggers: [hit]
    effects: [{emit: crit, amount: 0.2}]
  cast_on_crit:
    stacking: exclusive
    cooldown: 3
    charge_cost: 2
    triggers: [crit]
    need: 2
    condition: window(ticks=4)
    effects: [{emit: hit}]
  soul_siphon:
    stacking: exclusive
    passive: true
    charge_cost: -2
    grants_charge: true
    triggers: [kill]
  shatter:
    stacking: exclusive
    passive: true
    triggers: [kill]
    condition: frozen
    effects: [{emit: hit, amount: 3}]

items:
  copper_ring:
    slots:
      - {modifier: forking, beta: [2, 4], rolls: {common: [0, 0.1], rare: [0.05, 0.2], legendary: [0.15, 0.35]}}
      - {modifier: lightning, rolls: {common: [0.05, 0.3]}}
  storm_staff:
    slots:
      - {modifier: overload, beta: [2, 3], rolls: {common: [0, 0.1], epic: [0.1, 0.25], uber_legendary: [0.3, 0.6]}}
      - {modifier: precision, beta: [2, 3], rolls: {common: [0, 0.2], epic: [0.1, 0.5]}}
    covariance: [[1, -0.4], [-0.4, 1]]
  duelist_gloves:
    skills: [cast_on_crit]
    slots:
      - {modifier: hair_trigger, rolls: {common: [-0.1, 0], legendary: {range: [-0.3, -0.1], beta: [3, 2]}}}
  # Its best bonus comes only with its worst drawback.
  cursed_coil:
    slots:
      - {modifier: forking, rolls: {common: [0.1, 0.3], legendary: [1.5, 2]}}
      - {modifier: recoil, rolls: {common: [-0.1, 0], legendary: [-1.2, -0.9]}}
  reaper_idol:
    skills: [soul_siphon]
    slots:
      - {modifier: cold, rolls: {common: [0, 0.2]}}

loadouts:
  levelling:
    skills: [bolt, conduction, chain_lightning]
    items: [copper_ring]
  cursed:
    skills: [bolt, conduction, chain_lightning]
    items: [cursed_coil]
  # Shatter waits for an ally's freeze.
  party_support:
    skills: [bolt, conduction, chain_lightning, shatter]
    allow: [UNSATISFIABLE_CONDITION]
  # A jackpot may exist, for fewer than one such build in a million.
  endgame:
    skills: [bolt, conduction, chain_lightning, keen_eye]
    items: [storm_staff, copper_ring, copper_ring, duelist_gloves]
    damage_rates: {skill_0: 0.5, skill_4: 0.25}
    max_probability: 1e-6

ascenders:
  stormcaller:
    skills: [bolt, conduction, chain_lightning, keen_eye]
    equipped_relics: [reaper_idol, copper_ring]
