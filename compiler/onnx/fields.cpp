#include "compiler/onnx/fields.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/unknown_field_set.h>

namespace kiln::onnx {

std::vector<std::string> bytesOfField(const google::protobuf::Message& message, int number) {
  namespace protobuf = google::protobuf;
  const protobuf::Reflection& reflection = *message.GetReflection();
  const protobuf::FieldDescriptor* field = message.GetDescriptor()->FindFieldByNumber(number);
  std::vector<std::string> values;
  if (!field) {
    const protobuf::UnknownFieldSet& unknown = reflection.GetUnknownFields(message);
    for (int i = 0; i < unknown.field_count(); ++i)
      if (const protobuf::UnknownField& each = unknown.field(i);
          each.number() == number && each.type() == protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
        values.emplace_back(each.length_delimited());
    return values;
  }
  const bool holdsMessages = field->cpp_type() == protobuf::FieldDescriptor::CPPTYPE_MESSAGE;
  if (field->is_repeated()) {
    for (int i = 0; i < reflection.FieldSize(message, field); ++i)
      values.push_back(holdsMessages ? reflection.GetRepeatedMessage(message, field, i).SerializeAsString()
                                     : reflection.GetRepeatedString(message, field, i));
  } else if (reflection.HasField(message, field)) {
    values.push_back(holdsMessages ? reflection.GetMessage(message, field).SerializeAsString()
                                   : reflection.GetString(message, field));
  }
  return values;
}

}  // namespace kiln::onnx
