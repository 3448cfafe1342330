package diagnose

// Snapshot is what Run judges.
var Snapshot = Config.snapshot

// CausesOfJoin is what Wait asks when no Node comes.
var CausesOfJoin = Config.causesOfJoin
