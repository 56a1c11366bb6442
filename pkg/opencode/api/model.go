package api

// Model names one model of one provider.
type Model struct {
	ProviderID string `json:"providerID"`
	ModelID    string `json:"modelID"`
}

// String returns "provider/model", or "" for the zero Model.
func (m Model) String() string {
	if m == (Model{}) {
		return ""
	}
	return m.ProviderID + "/" + m.ModelID
}
