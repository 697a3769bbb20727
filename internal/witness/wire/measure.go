package wire

// MeasurePath takes a Measure, and answers with Tallies.
const MeasurePath = "/measure"

// DNS is a Series of questions to a name server.
const DNS Protocol = "dns"

// SlowMillis is a probe's default timeout. A try that takes longer is slow.
const SlowMillis = 1000

// Measure asks for several series of tries, side by side. Each try is a new flow, and waits for no other.
type Measure struct {
	Series []Series `json:"series"`
}

// Series is a number of like tries.
type Series struct {
	// Protocol is HTTP or UDP, to a Traffic listener, or DNS.
	Protocol Protocol `json:"protocol"`
	// Address is host:port. For DNS it may be empty, for the pod's own name server.
	Address string `json:"address,omitempty"`
	Count   int    `json:"count"`
	// IntervalMillis is the least time between the starts of two tries.
	IntervalMillis int `json:"intervalMillis,omitempty"`
	// RequestBytes and ReplyBytes pad a body or, over UDP, the whole IP packet to that size.
	RequestBytes int `json:"requestBytes,omitempty"`
	ReplyBytes   int `json:"replyBytes,omitempty"`
	// Name and Type are the question, as in Resolve.
	Name string     `json:"name,omitempty"`
	Type RecordType `json:"type,omitempty"`
}

// Tallies has one for each series, in order.
type Tallies struct {
	Tallies []Tally `json:"tallies"`
}

// Tally counts each try of a series once.
type Tally struct {
	// Answers counts the timely ones: a pod's name, a name's records joined by spaces, or NXDomain.
	Answers map[string]int `json:"answers,omitempty"`
	// Lost tries got no answer, or got one only by a retransmission.
	Lost int `json:"lost,omitempty"`
	// Refused tries ended in an error, of which Error is one.
	Refused int    `json:"refused,omitempty"`
	Error   string `json:"error,omitempty"`
	Slow    int    `json:"slow,omitempty"`
	// The delays are those of the tries that were answered.
	MedianMillis float64 `json:"medianMillis,omitempty"`
	MaxMillis    float64 `json:"maxMillis,omitempty"`
	// TTL is the longest of the DNS answers'.
	TTL int `json:"ttl,omitempty"`
}
