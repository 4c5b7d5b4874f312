package contention

import "time"

// Claim is the terms of a hold.
//
// Deprecated: Use HoldTerms.
type Claim = HoldTerms

// Seeker is a gang or a pod that looks for room.
//
// Deprecated: Use Requester.
type Seeker = Requester

// Book decides which gangs have a reservation.
//
// Deprecated: Use Reservations.
type Book = Reservations

// Patient is a gang with only some members bound.
//
// Deprecated: Use PartialGang.
type Patient = PartialGang

// Diagnosis says why and when a gang is to be repaired.
//
// Deprecated: Use RepairDecision.
type Diagnosis = RepairDecision

// Contest is a gang that does not fit, and the pods that are in its way.
//
// Deprecated: Use VictimProblem.
type Contest = VictimProblem

// Occupant is a pod that could make room.
//
// Deprecated: Use Candidate.
type Occupant = Candidate

// Diagnose reports whether a gang needs repair.
//
// Deprecated: Use DecideRepair.
func Diagnose(p PartialGang, after time.Duration) (_ RepairDecision, stuck bool) {
	return DecideRepair(p, after)
}
