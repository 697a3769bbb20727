package witness

import (
	"fmt"
	"net/http"
)

// Get is an exec probe that makes an HTTP request itself, as curl would in another image.
func Get(url string) (int, error) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return 1, err
	}
	_ = response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return 1, fmt.Errorf("status %d", response.StatusCode)
	}
	return 0, nil
}
