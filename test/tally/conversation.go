package tally

import "time"

// Conversation is what became of one WebSocket with numbered messages.
type Conversation struct {
	// Echoed counts the messages that came back in order, with none left out.
	Sent, Echoed int
	// Status is the close frame's, or -1 if there was none.
	Status int
	Closed time.Time
}
