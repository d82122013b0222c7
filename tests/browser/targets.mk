test-browser: sites hls-js
