package wire

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"testing"
)

func datagram(kind Kind, size int) []byte {
	return append([]byte{byte(kind), Version}, make([]byte, size-2)...)
}

func TestEachKindHasItsSizes(t *testing.T) {
	sizes := map[Kind]map[int]bool{
		Knock: {256: true, 1232: true}, Welcome: {256: true, 1232: true}, Cell: {1232: true}, Ack: {128: true},
	}
	for kind := range Kind(7) {
		for size := 2; size < 1300; size++ {
			want := Malformed
			if sizes[kind][size] {
				want = kind
			}
			if got := KindOf(datagram(kind, size), 1232); got != want {
				t.Fatalf("kind %d with %d bytes is taken for %d", kind, size, got)
			}
		}
	}
	other := datagram(Cell, 1232)
	if other[1]++; KindOf(other, 1232) != Malformed {
		t.Error("another version passes")
	}
}

func TestAStampCoversTheKnockAndItsTag(t *testing.T) {
	knock := datagram(Knock, 1232)
	SetTag(knock, Tag([]byte("12345678")))
	Stamp(knock, []byte("key"))
	mac := hmac.New(sha256.New, []byte("key"))
	mac.Write(append(datagram(Knock, 1208), "12345678"...))
	if !bytes.Equal(knock[1216:], mac.Sum(nil)[:16]) {
		t.Errorf("the trailer is %x", knock[1208:])
	}
}

func TestAParcelMustHoldWholeDatagrams(t *testing.T) {
	whole := Join(Join(nil, datagram(Ack, 128)), datagram(Cell, 1232))
	for size := range len(whole) + 1 {
		if _, err := Split(nil, whole[:size]); (err == nil) != (size == 130 || size == len(whole)) {
			t.Fatalf("the first %d bytes give %v", size, err)
		}
	}
	if _, err := Split(nil, Join(nil, make([]byte, 127))); err == nil {
		t.Error("a datagram that is shorter than any kind passes")
	}
}

func FuzzParcel(f *testing.F) {
	f.Add(Join(Join(nil, datagram(Ack, 128)), datagram(Knock, 256)))
	f.Add([]byte{0xff, 0xff, 0})
	f.Fuzz(func(t *testing.T, parcel []byte) {
		datagrams, err := Split(nil, parcel)
		var again []byte
		for _, each := range datagrams {
			again = Join(again, each)
		}
		if err == nil && !bytes.Equal(again, parcel) || err != nil && again != nil {
			t.Fatalf("it splits into %x, with %v", datagrams, err)
		}
	})
}

func FuzzDatagram(f *testing.F) {
	f.Add(datagram(Knock, 256), uint16(0))
	f.Add(datagram(Ack, 128), uint16(976))
	f.Fuzz(func(t *testing.T, given []byte, extra uint16) {
		_, hasPin := PinOf(given)
		if KindOf(given, CellSizeMin+int(extra)) != Knock {
			return
		}
		knock := bytes.Clone(given)
		SetTag(knock, Tag{1})
		Stamp(knock, KeyID(knock))
		if body := len(knock) - trailerSize; !hasPin || !bytes.Equal(knock[:body], given[:body]) {
			t.Fatal("a knock has no pin, or was changed before its trailer")
		}
	})
}
